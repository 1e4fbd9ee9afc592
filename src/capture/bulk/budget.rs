//! How much bulk data a project keeps.

use super::survey::BulkUnit;
use crate::config::Settings;
use crate::store::{BulkAllowance, Reason, Store};

#[derive(Clone, Copy, Hash)]
pub struct DataBudget {
    /// `max_data_gb`, and what `max_store_gb` leaves of that.
    setting: u64,
    bytes: u64,
}

impl DataBudget {
    pub fn of(store: &Store, settings: &Settings) -> Self {
        let setting = settings.max_data_bytes();
        let allowance = BulkAllowance::in_force(store, settings);
        let bytes = allowance.map_or(setting, |allowance| allowance.bytes.min(setting));
        Self { setting, bytes }
    }

    /// How many of the units, which are smallest first, it has room for.
    pub fn count_fitting(self, units: &[BulkUnit]) -> usize {
        let mut total = 0;
        let fits = |unit: &&BulkUnit| {
            total += unit.size();
            self.bytes > 0 && total <= self.bytes
        };
        units.iter().take_while(fits).count()
    }

    pub fn reason_to_leave(self, unit: &BulkUnit) -> Reason {
        if self.setting == 0 {
            unit.reason
        } else if self.bytes < self.setting {
            Reason::NoRoom
        } else {
            Reason::PastDataLimit
        }
    }
}
