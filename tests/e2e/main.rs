//! End-to-end tests: the built program, run as a user would, against real control planes.

#![cfg(unix)]

mod support;

mod bad_input;
mod healthy;
mod known_failures;
mod upgrade;
