use super::*;
use crate::model::rbac::{PolicyRule, RoleBinding, Roles};

/// One ClusterRoleBinding for each grant. A grant is a user or a `@group`, and a rule in the form
/// `verb resource [name]`.
pub(crate) fn rbac_of(grants: &[(&str, &str)]) -> Rbac {
    let (mut roles, mut bindings) = (Roles::new(), Vec::new());
    for (subject, rule) in grants {
        let words: Vec<_> = rule.split(' ').map(str::to_owned).collect();
        let rules = vec![PolicyRule {
            verbs: words[..1].to_vec(),
            api_groups: vec![if words[1] == "*" { "*" } else { CERTIFICATES }.to_owned()],
            resources: words[1..2].to_vec(),
            resource_names: words[2..].to_vec(),
            urls: Vec::new(),
        }];
        let role = Role {
            rules,
            ..Role::default()
        };
        let cluster_roles = roles.entry(String::new()).or_default();
        cluster_roles.insert((*rule).to_owned(), role);
        let group = subject.strip_prefix('@').map(Subject::group);
        bindings.push(RoleBinding {
            name: bindings.len().to_string(),
            role: (*rule).to_owned(),
            subjects: vec![group.unwrap_or_else(|| Subject::user(subject))],
            ..RoleBinding::default()
        });
    }
    Rbac::new(roles, bindings, true)
}

fn member_of(group: &str) -> User {
    User::new("alice", &[group.to_owned()])
}

#[test]
fn a_review_counts_where_there_is_one_and_rbac_elsewhere() {
    let rbac = rbac_of(&[
        ("@ops", "approve signers a.io/*"),
        ("@ops", "create certificatesigningrequests"),
    ]);
    let (mut access, alice) = (Access::new(Some(&rbac)), member_of("ops"));
    assert_eq!(access.may(&alice, Right::Create, ""), Some(true));

    let mut wanted = WantedReviews::default();
    wanted.add_right(&alice, Right::Create, "");
    let refused = wanted.questions().map(|question| (question.clone(), false));
    access.record(&wanted, refused.collect());
    assert_eq!(access.may(&alice, Right::Create, ""), Some(false));
    assert_eq!(access.may(&alice, Right::Approve, "a.io/x"), Some(true));
    assert_eq!(access.may(&alice, Right::Approve, "b.io/x"), Some(false));
    assert_eq!(Access::new(None).may(&alice, Right::Create, ""), None);
}

#[test]
fn reviews_beyond_the_limit_are_dropped_and_that_is_known() {
    let made_for = |users: usize, are_answered: bool| {
        let mut wanted = WantedReviews::default();
        for number in (0..users).chain(0..users) {
            wanted.add_administrator(&User::new(&number.to_string(), &[]));
        }
        let answered = wanted.questions().filter(|_| are_answered);
        let answers: Reviews = answered.map(|question| (question.clone(), false)).collect();
        (answers.len(), wanted.coverage(&answers))
    };
    assert_eq!(made_for(300, true), (300, ReviewsMade::All));
    assert_eq!(made_for(301, true), (300, ReviewsMade::Some));
    assert_eq!(made_for(1, false), (0, ReviewsMade::None));
    assert_eq!(made_for(0, false), (0, ReviewsMade::All));
}

#[test]
fn gains_name_the_widest_roles_and_count_the_rest() {
    let mut grants = vec![("@ops", "get pods"); 1000];
    grants.extend([("@ops", "* *"), ("alice", "get secrets")]);
    let rbac = rbac_of(&grants);
    let access = Access::new(Some(&rbac));
    let gains = access.gains(&member_of("ops"), &member_of("staff"));
    let gains: Vec<_> = gains.iter().map(Gain::to_string).collect();
    assert_eq!(gains[0], "everything, as a cluster administrator");
    assert_eq!(gains[1], "the role * * (ClusterRoleBinding 1000)");
    assert_eq!(gains[5..], ["997 more roles"]);
    assert!(
        access
            .gains(&member_of("ops"), &member_of("ops"))
            .is_empty()
    );
}
