//! The access reviews that a command wants made.

use indexmap::IndexSet;

use super::rights::Right;
use crate::model::rbac::{Attributes, MASTERS, Question, Reviews, ReviewsMade, User};

/// Keeps the time that the reviews take from growing with the cluster.
const MAX_REVIEWS: usize = 300;

/// Each question once, in the order of asking. Those beyond the limit are dropped, so a command
/// adds the most important ones first.
#[derive(Default)]
pub(crate) struct WantedReviews {
    questions: IndexSet<Question>,
    has_dropped_some: bool,
}

impl WantedReviews {
    pub(crate) fn add(&mut self, user: &User, attributes: Attributes) {
        let question = (user.clone(), attributes);
        if self.questions.len() < MAX_REVIEWS {
            self.questions.insert(question);
        } else if !self.questions.contains(&question) {
            self.has_dropped_some = true;
        }
    }

    /// Adds the reviews that `Access::may` consults.
    pub(crate) fn add_right(&mut self, user: &User, right: Right, signer: &str) {
        for (operation, name) in right.checks(signer) {
            self.add(user, operation.on(&name));
        }
    }

    /// Adds the review that `Access::is_administrator` consults.
    pub(crate) fn add_administrator(&mut self, user: &User) {
        if !user.is_in(MASTERS) {
            self.add(user, Attributes::everything());
        }
    }

    /// Whether it is too late to add more.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.has_dropped_some
    }

    pub(crate) fn questions(&self) -> impl Iterator<Item = &Question> {
        self.questions.iter()
    }

    pub(super) fn coverage(&self, answers: &Reviews) -> ReviewsMade {
        let is_answered = |question| answers.contains_key(question);
        if !self.has_dropped_some && self.questions.iter().all(is_answered) {
            ReviewsMade::All
        } else if answers.is_empty() {
            ReviewsMade::None
        } else {
            ReviewsMade::Some
        }
    }
}
