//! End-to-end tests: the built program, run as a user would, against real control planes.

#![cfg(unix)]

mod support;

mod healthy;
