//! The topics of `explain`.

use crate::causes::schema::TopicSchema;

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![]
}
