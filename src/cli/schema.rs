//! `csrprobe schema`.

use super::failure::Done;
use super::output::print;
use crate::assessment::Status;
use crate::report::Report;

pub(super) fn main() -> Done {
    print(&format!("{:#}\n", schemars::schema_for!(Report).as_value()))?;
    Ok(Status::Passed)
}
