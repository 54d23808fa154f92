//! Predicts what would happen to the requests in a user's files, if they were created and approved.
//!
//! [`assess`] asks [`found_request`] for an answer for each request and each thing that it is
//! checked against. A request in a script may have unknown values, so that first picks one of its
//! [`completions`]. [`whole_request`] then gets a prediction for it, and puts that into words.

mod advice;
mod against;
mod answer;
mod assess;
mod completions;
mod found_request;
mod whole_request;
mod words;

pub(crate) use against::Against;
pub(crate) use answer::{Answer, PlacedCause, PredictedOutcome};
pub(crate) use assess::{Details, assess};
pub(crate) use completions::{STAND_INS, stand_ins};
#[cfg(test)]
pub(crate) use found_request::answer_for;

#[cfg(test)]
mod tests;
