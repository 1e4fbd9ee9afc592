use super::FolderFact::{PastIgnoredLimits, Rebuildable, SurelyRebuildable};
use super::PathFact::{
    Committed, HasPrivateStat, MayBeFiltered, MayBeIgnored, SpareCopy, Tracked, TracksInside,
};
use super::PrivacyChange::{Hold, Release, Remember, RememberWithStat};
use super::*;
use crate::capture::suspicion::{ContentSuspicion, InLastCommit, suspected_file};

const MAX_IGNORED: u64 = 10;
const MAX_FILE: u64 = 50;

const UNTIL_COMMITTED: PrivacyChange = Remember(PrivateUntil::Committed);
const UNTIL_AS_IS: PrivacyChange = Remember(PrivateUntil::CommittedAsIs);
const UNTIL_EACH: PrivacyChange = Remember(PrivateUntil::EachFileCommitted);

/// One circumstance of a case. A case with none is a small untracked path in a repository.
#[derive(Clone, Copy, Debug)]
enum Given {
    Named(NameMatch),
    Is(PathFact),
    Listed(PrivateUntil),
    Holds(FolderFact),
    Size(u64),
    Special,
    NoRoomForIgnored,
    NoRepository,
    TooDeep,
    InIgnored,
    InOnceIgnored,
    InMaybeIgnored,
    InOmitted,
    InLocalOnly,
}
use Given::*;

const IGNORED: Given = Named(NameMatch::Ignored);
const FILTERED: Given = Named(NameMatch::Filtered);
const EXCLUDED: Given = Named(NameMatch::Excluded);
const WAS_PRIVATE: Given = Listed(PrivateUntil::Committed);
const WAS_OMITTED: Given = Listed(PrivateUntil::EachFileCommitted);

#[derive(Default)]
struct MadeUpFacts {
    matches: NameMatches,
    above: Inherited,
    facts: Vec<PathFact>,
    contents: Vec<FolderFact>,
    until: Option<PrivateUntil>,
}

impl PathFacts for MadeUpFacts {
    fn is(&self, fact: PathFact) -> bool {
        self.facts.contains(&fact)
    }

    fn private_until(&self) -> Option<PrivateUntil> {
        self.until
    }
}

fn judge(givens: &[Given]) -> (FileVerdict, FolderVerdict) {
    let mut made_up = MadeUpFacts::default();
    let mut file = FileToJudge {
        size: 1,
        is_special: false,
        max_file_bytes: MAX_FILE,
        max_ignored_bytes: MAX_IGNORED,
    };
    let mut folder = FolderToJudge {
        depth: MAX_DEPTH - 1,
        is_in_repository: true,
    };
    for given in givens {
        match *given {
            Named(which) => made_up.matches.set(which, true),
            Is(fact) => made_up.facts.push(fact),
            Listed(until) => made_up.until = Some(until),
            Holds(fact) => made_up.contents.push(fact),
            Size(size) => file.size = size,
            Special => file.is_special = true,
            NoRoomForIgnored => file.max_ignored_bytes = 0,
            NoRepository => folder.is_in_repository = false,
            TooDeep => folder.depth = MAX_DEPTH,
            InIgnored => made_up.above.ignored = true,
            InOnceIgnored => made_up.above.was_ignored = true,
            InMaybeIgnored => made_up.above.may_be_ignored = true,
            InOmitted => made_up.above.omitted = true,
            InLocalOnly => made_up.above.local_only = Some(Reason::Setting),
        }
    }
    let case = PathCase {
        matches: made_up.matches,
        above: made_up.above,
        facts: &made_up,
    };
    let contents = |fact| made_up.contents.contains(&fact);
    (case.file(file), case.folder(folder, contents))
}

const SHARED: Option<Keep> = Some(Keep::Shared);
const UNMENTIONED: Option<Keep> = None;

const fn local(reason: Reason) -> Option<Keep> {
    Some(Keep::LocalOnly(reason))
}

const fn omitted(reason: Reason) -> Option<Keep> {
    Some(Keep::Omitted(reason))
}

type VerdictRow = (&'static [Given], Option<Keep>, Option<PrivacyChange>);

#[rustfmt::skip]
const FILES: &[VerdictRow] = &[
    (&[], SHARED, None),
    (&[Size(MAX_FILE)], SHARED, None),
    (&[Size(MAX_FILE + 1)], omitted(Reason::LargeUntracked), None),
    (&[Size(hosts::FILE_LIMIT - 1), Is(Tracked)], SHARED, None),
    (&[Size(hosts::FILE_LIMIT), Is(Tracked)], local(Reason::TooLargeForHosts), None),
    (&[Special, IGNORED], omitted(Reason::Special), None),
    (&[EXCLUDED, Is(Tracked)], omitted(Reason::Excluded), None),
    (&[EXCLUDED, Named(NameMatch::Ours)], omitted(Reason::Ours), None),

    (&[IGNORED, Size(MAX_IGNORED)], local(Reason::Ignored), Some(UNTIL_COMMITTED)),
    (&[InIgnored], local(Reason::Ignored), Some(UNTIL_COMMITTED)),
    (&[IGNORED, Is(Tracked)], SHARED, None),
    (&[IGNORED, Size(MAX_IGNORED + 1)], omitted(Reason::LargeIgnoredFile), Some(RememberWithStat)),
    (&[IGNORED, Size(0), NoRoomForIgnored], omitted(Reason::LargeIgnoredFile), Some(RememberWithStat)),

    (&[WAS_PRIVATE], local(Reason::WasIgnored), Some(UNTIL_COMMITTED)),
    (&[WAS_PRIVATE, Is(Tracked)], local(Reason::WasIgnored), Some(UNTIL_COMMITTED)),
    (&[WAS_PRIVATE, Is(Committed)], SHARED, Some(Release)),
    (&[InOnceIgnored], local(Reason::WasIgnored), Some(UNTIL_COMMITTED)),
    (&[InOnceIgnored, Is(Committed)], SHARED, None),
    (&[Is(SpareCopy)], local(Reason::WasIgnored), Some(UNTIL_COMMITTED)),
    (&[Is(HasPrivateStat), Size(MAX_IGNORED)], SHARED, None),
    (&[Is(HasPrivateStat), Size(MAX_IGNORED + 1)], omitted(Reason::LargeIgnoredFile), Some(RememberWithStat)),

    (&[FILTERED, Is(Tracked), Is(Committed)], local(Reason::Filtered), Some(UNTIL_AS_IS)),
    (&[Named(NameMatch::LocalOnlySetting), Is(Tracked)], local(Reason::Setting), None),
    (&[Named(NameMatch::Refused)], local(Reason::Refused), None),
    (&[Named(NameMatch::Unwelcome)], local(Reason::Unwelcome), None),
    (&[InLocalOnly], local(Reason::Setting), None),

    (&[InOmitted], UNMENTIONED, None),
    (&[InOmitted, InIgnored, Is(Tracked)], SHARED, None),
    (&[InOmitted, InOnceIgnored, Is(Tracked)], UNMENTIONED, None),

    (&[Is(MayBeFiltered), Is(Tracked)], local(Reason::UnreadableRules), Some(Hold)),
    (&[Is(MayBeIgnored), Size(MAX_FILE)], local(Reason::UnreadableRules), Some(Hold)),
    (&[InMaybeIgnored], local(Reason::UnreadableRules), Some(Hold)),
    (&[Is(MayBeIgnored), Is(Tracked)], SHARED, None),
    (&[Is(MayBeIgnored), WAS_PRIVATE], local(Reason::WasIgnored), Some(UNTIL_COMMITTED)),
];

#[rustfmt::skip]
const FOLDERS: &[VerdictRow] = &[
    (&[], SHARED, None),
    (&[TooDeep], omitted(Reason::TooDeep), None),
    (&[EXCLUDED], omitted(Reason::Excluded), None),
    (&[EXCLUDED, InOmitted], UNMENTIONED, None),
    (&[InLocalOnly], local(Reason::Setting), None),
    (&[Holds(Rebuildable), Holds(SurelyRebuildable), Holds(PastIgnoredLimits)], SHARED, None),
    (&[Holds(Rebuildable), NoRepository], omitted(Reason::Rebuildable), None),

    (&[IGNORED], local(Reason::Ignored), Some(UNTIL_COMMITTED)),
    (&[IGNORED, Is(Tracked)], SHARED, None),
    (&[IGNORED, Holds(Rebuildable)], omitted(Reason::Rebuildable), Some(UNTIL_EACH)),
    (&[IGNORED, Holds(PastIgnoredLimits)], omitted(Reason::LargeIgnoredFolder), Some(UNTIL_EACH)),
    (&[InIgnored, Holds(PastIgnoredLimits)], local(Reason::Ignored), None),
    (&[InIgnored, InOmitted], UNMENTIONED, None),

    (&[WAS_PRIVATE], local(Reason::WasIgnored), None),
    (&[WAS_PRIVATE, Is(Tracked)], SHARED, None),
    (&[WAS_PRIVATE, Is(Committed)], SHARED, Some(Release)),
    (&[WAS_OMITTED, Is(Committed)], local(Reason::WasIgnored), None),
    (&[WAS_OMITTED, Holds(Rebuildable)], omitted(Reason::Rebuildable), None),
    (&[Is(SpareCopy)], local(Reason::WasIgnored), None),
    (&[InOnceIgnored, Holds(PastIgnoredLimits)], local(Reason::WasIgnored), None),

    (&[Is(MayBeIgnored)], local(Reason::UnreadableRules), None),
    (&[Is(MayBeIgnored), Is(Tracked)], SHARED, None),
    (&[Is(MayBeIgnored), Holds(Rebuildable), Holds(PastIgnoredLimits)], local(Reason::UnreadableRules), None),
    (&[Is(MayBeIgnored), Holds(SurelyRebuildable)], omitted(Reason::Rebuildable), None),
    (&[InMaybeIgnored, InOmitted], UNMENTIONED, None),
];

#[test]
fn each_file_gets_its_verdict() {
    for (givens, keep, change) in FILES {
        let (verdict, _) = judge(givens);
        assert_eq!(
            (verdict.keep, verdict.change),
            (*keep, *change),
            "{givens:?}"
        );
    }
}

#[test]
fn each_folder_gets_its_verdict() {
    for (givens, keep, change) in FOLDERS {
        let (_, verdict) = judge(givens);
        assert_eq!(
            (verdict.keep, verdict.change),
            (*keep, *change),
            "{givens:?}"
        );
    }
}

#[test]
fn a_folder_passes_its_standing_down() {
    let inside = |givens: &[Given]| judge(givens).1.inside;
    assert_eq!(inside(&[]), Some(Inherited::default()));
    assert!(inside(&[IGNORED]).unwrap().ignored);
    assert!(inside(&[WAS_PRIVATE]).unwrap().was_ignored);
    assert!(inside(&[Is(MayBeIgnored)]).unwrap().may_be_ignored);
    assert!(inside(&[InMaybeIgnored]).unwrap().may_be_ignored);
    let refused = inside(&[Named(NameMatch::Refused)]).unwrap();
    assert_eq!(refused.local_only, Some(Reason::Refused));
}

#[test]
fn an_omitted_folder_is_entered_only_for_tracked_files() {
    let inside = |givens: &[Given]| judge(givens).1.inside;
    assert_eq!(inside(&[IGNORED, Holds(Rebuildable)]), None);
    assert_eq!(inside(&[EXCLUDED, Is(TracksInside)]), None);
    let entered = inside(&[IGNORED, Holds(Rebuildable), Is(TracksInside)]).unwrap();
    assert!(entered.omitted && entered.ignored);
}

#[test]
fn suspected_content_is_shared_only_if_it_is_out_already() {
    use ContentSuspicion::{ListedPath, PrivateContent};
    use InLastCommit::{Nothing, OtherContent, SameContent};
    const WAS_SHARED: bool = true;
    const IS_NEW: bool = false;
    let copy = local(Reason::Copy);
    for (suspicion, committed, was_shared, keep, change) in [
        (ListedPath, SameContent, IS_NEW, SHARED, Some(Release)),
        (ListedPath, OtherContent, IS_NEW, copy, Some(UNTIL_AS_IS)),
        (ListedPath, Nothing, WAS_SHARED, copy, Some(UNTIL_COMMITTED)),
        (PrivateContent, SameContent, IS_NEW, SHARED, None),
        (
            PrivateContent,
            OtherContent,
            IS_NEW,
            copy,
            Some(UNTIL_AS_IS),
        ),
        (PrivateContent, Nothing, IS_NEW, copy, Some(UNTIL_COMMITTED)),
        (PrivateContent, Nothing, WAS_SHARED, SHARED, None),
    ] {
        assert_eq!(
            suspected_file(suspicion, committed, || was_shared),
            FileVerdict { keep, change },
            "{suspicion:?} {committed:?} {was_shared}"
        );
    }
}
