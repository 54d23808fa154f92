//! The topics of `who-can`.

use crate::causes::schema::TopicSchema;

pub(super) fn schemas() -> Vec<TopicSchema> {
    vec![]
}
