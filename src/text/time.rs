//! Times and lengths of time. A time is whole seconds since the Unix epoch.

use std::time::Duration;

use anyhow::Result;

use super::amounts::count;
use super::bytes::printable;
use crate::error::usage;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => count(seconds, "second"),
        60..7200 => count(seconds / 60, "minute"),
        7200..172_800 => count(seconds / 3600, "hour"),
        _ => count(seconds / 86_400, "day"),
    }
}

/// A length that somebody has chosen, or what is left of it. Unlike [`span`] it is never rounded down.
pub fn length(duration: Duration) -> String {
    let seconds = duration.as_secs() + u64::from(duration.subsec_nanos() > 0);
    let (units, amount) = match seconds {
        0..600 => (("minute", 60, "second"), seconds),
        _ if seconds.div_ceil(60) < 48 * 60 => (("hour", 60, "minute"), seconds.div_ceil(60)),
        _ => (("day", 24, "hour"), seconds.div_ceil(3600)),
    };
    let (large, per_large, small) = units;
    match (amount / per_large, amount % per_large) {
        (0, rest) => count(rest, small),
        (whole, 0) => count(whole, large),
        (whole, rest) => format!("{} {}", count(whole, large), count(rest, small)),
    }
}

pub fn ago(time: i64) -> String {
    match now().saturating_sub(time) {
        ..5 => "just now".into(),
        seconds => format!("{} ago", span(seconds as u64)),
    }
}

pub fn local_time(time: i64) -> String {
    let zoned = jiff::Timestamp::from_second(time)
        .unwrap_or_default()
        .to_zoned_datetime(jiff::tz::TimeZone::system());
    zoned.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// RFC 3339, in UTC.
pub fn timestamp(time: i64) -> String {
    jiff::Timestamp::from_second(time)
        .unwrap_or_default()
        .to_string()
}

pub fn serialize_time<S: serde::Serializer>(time: &i64, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(&timestamp(*time))
}

/// Reads `90s`, `15m`, `2h`, `1h30m`, `7d` or `2 weeks`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days));
    span.and_then(Duration::try_from).map_err(|_| {
        usage(format!(
            "'{}' is not a length of time. Write it like 90s, 15m, 2h, 7d or 2w.",
            printable(text)
        ))
    })
}
