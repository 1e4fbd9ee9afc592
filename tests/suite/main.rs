//! Drives the built binary in throwaway folders, against real bare remotes, with git as the oracle.

// Some imports and fixtures serve only the tests that are marked as needing Unix.
#![cfg_attr(windows, allow(unused_imports, dead_code))]

mod agent;
mod agent_payloads;
mod agent_settings;
mod archives;
mod bombs;
mod bulk;
mod bulk_upkeep;
mod capture;
mod classifier;
mod classifier_limits;
mod collector;
mod cover;
mod damaged_project;
mod data;
mod data_messages;
mod databases;
mod dumps;
mod editor;
mod edits;
mod faults;
mod gate;
mod git_setups;
mod git_state;
mod hard_links;
mod home_files;
mod hook;
mod keys;
mod later_work;
mod layout;
mod leaks;
mod look;
mod losses;
mod machines;
mod mcp_protocol;
mod moves;
mod new_laptop;
mod out_of_reach_rules;
mod outages;
mod plugin_option;
mod portable;
mod protection;
mod publish;
mod real_commands;
mod repair;
mod replaced_files;
mod rescue;
mod restore;
mod retention;
mod sandbox;
mod sealed;
mod secrets;
mod setup;
mod shell_dialects;
mod steps;
mod supervisor;
mod system;
mod trees;
mod turns;
mod uninstall;
mod upkeep;
mod watch;
mod whose;
mod workers;

// These are about signals, modes, terminals, resource limits and a false clock.
#[cfg(unix)]
mod clocks;
#[cfg(unix)]
mod formats;
#[cfg(target_os = "linux")]
mod full_disk;
#[cfg(unix)]
mod installed_hooks;
#[cfg(unix)]
mod interrupted;
#[cfg(unix)]
mod launcher;
#[cfg(unix)]
mod long_paths;
#[cfg(unix)]
mod model;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unreadable;
#[cfg(target_os = "linux")]
mod watcher;

#[cfg(windows)]
mod windows;
