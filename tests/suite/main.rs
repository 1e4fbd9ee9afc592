//! Drives the built binary in throwaway folders, against real bare remotes, with git as the oracle.
//!
//! Most fixtures are shell scripts that use Unix modes and links, so on Windows only the first
//! group of modules is compiled.

#[cfg_attr(windows, allow(dead_code))]
mod agent;
mod bulk;
mod bulk_upkeep;
mod classifier;
mod classifier_limits;
mod data;
mod data_messages;
mod databases;
mod hard_links;
mod home_files;
mod layout;
mod portable;
#[cfg_attr(windows, allow(dead_code))]
mod sandbox;

#[cfg(unix)]
mod archives;
#[cfg(unix)]
mod bombs;
#[cfg(unix)]
mod capture;
#[cfg(unix)]
mod clocks;
#[cfg(unix)]
mod collector;
#[cfg(unix)]
mod cover;
#[cfg(unix)]
mod damaged_project;
#[cfg(unix)]
mod dumps;
#[cfg(unix)]
mod faults;
#[cfg(target_os = "linux")]
mod full_disk;
#[cfg(unix)]
mod gate;
#[cfg(unix)]
mod git_setups;
#[cfg(unix)]
mod git_state;
#[cfg(unix)]
mod hook;
#[cfg(unix)]
mod interrupted;
#[cfg(unix)]
mod keys;
#[cfg(unix)]
mod later_work;
#[cfg(unix)]
mod leaks;
#[cfg(unix)]
mod long_paths;
#[cfg(unix)]
mod look;
#[cfg(unix)]
mod losses;
#[cfg(unix)]
mod machines;
#[cfg(unix)]
mod model;
#[cfg(unix)]
mod moves;
#[cfg(unix)]
mod new_laptop;
#[cfg(unix)]
mod out_of_reach_rules;
#[cfg(unix)]
mod outages;
#[cfg(unix)]
mod protection;
#[cfg(unix)]
mod publish;
#[cfg(unix)]
mod repair;
#[cfg(unix)]
mod replaced_files;
#[cfg(unix)]
mod rescue;
#[cfg(unix)]
mod restore;
#[cfg(unix)]
mod retention;
#[cfg(unix)]
mod sealed;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod setup;
#[cfg(unix)]
mod shell_dialects;
#[cfg(unix)]
mod supervisor;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod turns;
#[cfg(unix)]
mod unreadable;
#[cfg(unix)]
mod upkeep;
#[cfg(unix)]
mod watch;
#[cfg(unix)]
mod whose;
