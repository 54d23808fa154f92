//! From facts to a cause and its fix.

mod cause;
mod result;

pub(crate) use crate::causes::Cause;
pub(crate) use cause::{direction, documented, with_rule};
pub(crate) use result::ResultDiagnoser;
