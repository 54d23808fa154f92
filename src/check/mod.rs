//! What would become of someone's own requests, if they were created and approved.

mod advice;
mod against;
mod checked;
mod completions;
mod predict;
mod prediction;
mod question;

pub(crate) use against::Against;
pub(crate) use checked::{Checked, check};
pub(crate) use completions::{STAND_INS, stand_ins};
pub(crate) use prediction::{Prediction, Reason};

#[cfg(test)]
pub(crate) use predict::predict;
#[cfg(test)]
mod tests;
