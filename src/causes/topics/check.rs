//! The topics of `check`.

use crate::causes::schema::TopicSchema;

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![]
}
