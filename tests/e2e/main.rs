//! End-to-end tests: the built program, run as a user would, against real control planes.

#![cfg(unix)]

mod stand_in;
mod support;

mod bad_input;
mod check;
mod explain;
mod fleet;
mod healthy;
mod in_cluster;
mod install;
mod known_failures;
mod other_setups;
mod real_kind;
mod recipes;
mod table;
mod upgrade;
