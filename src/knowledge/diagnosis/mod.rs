//! From facts to a cause and its fix.

mod cause;
mod result;

pub(crate) use cause::{Cause, direction, documented, with_rule};
pub(crate) use result::ResultDiagnoser;
