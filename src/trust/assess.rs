//! Judges every link, gathers like faults into findings, and says what was not checked.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::judge::{Judge, Judged, State};
use super::link::{Gap, Link, Use};
use super::rotation::{Forecast, Rotation};
use super::{links, lookup};
use crate::assessment::{Assessment, Checked, Finding, NotChecked, Severity, Subject};
use crate::causes::topics::trust::{LINK, LinkCause, LinkFacts, LinkKind};
use crate::causes::{Cause, Causes, Facts, Span};
use crate::model::ChainFault;
use crate::model::rbac::NODE;
use crate::model::trust::{Called, InUse, OurConnection};
use crate::model::words::{count, excerpt, one_line};
use crate::pki;

/// The most CAs or SANs that one sentence lists.
const MAX_LISTED: usize = 4;

pub(crate) struct Options<'a> {
    pub(crate) causes: &'a Causes,
    pub(crate) distribution: &'a str,
    /// In seconds.
    pub(crate) expires_within: i64,
    pub(crate) rotation: Option<&'a Rotation>,
    /// Only the links of these objects, such as `node/a`. If there are none, all.
    pub(crate) objects: &'a [String],
    /// Leave out of what was not checked whatever can only be seen in files or from elsewhere.
    pub(crate) is_brief: bool,
}

pub(crate) struct TrustReport {
    pub(crate) links: Vec<Judged>,
    pub(crate) assessment: Assessment<Details>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Details {
    pub(crate) link: LinkKind,
    /// The API server's own words.
    pub(crate) words: Option<String>,
}

pub(crate) fn assess(in_use: &InUse, options: &Options) -> TrustReport {
    let mut links = links::all(in_use);
    links.retain(|link| {
        options.objects.is_empty()
            || link
                .object
                .as_ref()
                .is_some_and(|object| options.objects.contains(object))
    });
    let judge = Judge {
        now: in_use.now,
        expires_within: options.expires_within,
        distribution: options.distribution,
        metrics_server_fails: in_use
            .cluster
            .as_ref()
            .is_some_and(|cluster| cluster.metrics_server_fails),
    };
    let mut judged: Vec<_> = links.iter().map(|link| judge.judge(link)).collect();
    let mut undecided = Vec::new();
    if let Some(rotation) = options.rotation {
        let forecasts = rotation.forecast(&links, lookup::api_server_chain(in_use));
        judged
            .iter_mut()
            .zip(&forecasts)
            .for_each(|(link, forecast)| apply(*forecast, link));
        undecided = forecasts
            .iter()
            .map(|forecast| *forecast == Forecast::Unknown)
            .collect();
    }

    let findings = findings(&links, &judged, &judge, options);
    let has_fault = findings
        .iter()
        .any(|finding| finding.severity == Severity::Fault);
    let mut not_checked = gaps(in_use, &links, &judged, &undecided, options);
    // A fault is an answer, whatever else could not be seen.
    not_checked
        .iter_mut()
        .for_each(|gap| gap.required &= !has_fault);
    let checked = judged
        .iter()
        .filter(|link| link.is_checked || link.until.is_some() || link.cause.is_some());
    let checked = Checked::tested(checked.count(), "links");
    judged.sort_by_key(|link| (link.state, link.link));
    TrustReport {
        links: judged,
        assessment: Assessment {
            checked,
            findings,
            not_checked,
        },
    }
}

/// The question is then only what the rotation would break. An old CA that ends soon is its reason.
fn apply(forecast: Forecast, link: &mut Judged) {
    match (forecast, &mut link.cause) {
        (Forecast::Breaks(cause), _) => {
            (link.cause, link.state) = (Some((cause, Severity::Fault)), State::Broken)
        }
        (_, Some((_, severity))) => (*severity, link.state) = (Severity::Warning, State::Warning),
        (Forecast::Unknown, None) => link.state = State::Unknown,
        (Forecast::Unaffected, None) => {}
    }
}

/// Links of one kind with one cause, one issuer and the same CAs make one finding.
fn findings(
    links: &[Link],
    judged: &[Judged],
    judge: &Judge,
    options: &Options,
) -> Vec<Finding<Details>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (link, judged) in links.iter().zip(judged) {
        let Some((cause, severity)) = judged.cause else {
            continue;
        };
        let issuer = judged
            .certificate
            .as_ref()
            .filter(|_| cause != LinkCause::KubeletSelfSigned)
            .map(|leaf| &leaf.issuer);
        let key = (
            severity,
            cause,
            link.kind,
            link.file,
            link.fails_silently,
            issuer,
            link.trusted,
        );
        groups.entry(key).or_default().push((link, judged));
    }
    groups.sort_by_cached_key(|(severity, cause, kind, ..), _| (*severity, *cause, *kind));
    let mut findings = Vec::new();
    for ((severity, id, kind, ..), mut members) in groups {
        members.sort_by_key(|(_, judged)| judged.until);
        let (link, judged) = members[0];
        let facts = Facts::new(facts(link, judged, judge, options.rotation));
        findings.push(Finding {
            cause: options.causes.named(&LINK, id, &facts),
            severity,
            subject: Subject::Certificates {
                verifier: link.verifier.clone(),
                presenters: members
                    .iter()
                    .map(|(link, _)| link.presenter.clone())
                    .collect(),
            },
            commands: Vec::new(),
            details: Details {
                link: kind,
                words: facts.error.clone(),
            },
        });
    }
    findings
}

fn facts(link: &Link, judged: &Judged, judge: &Judge, rotation: Option<&Rotation>) -> LinkFacts {
    let trusted: Vec<_> = link
        .trusted
        .into_iter()
        .flatten()
        .filter_map(|der| pki::describe(der))
        .collect();
    let (leaf, date) = (judged.certificate.as_ref(), |time: jiff::Timestamp| {
        time.strftime("%F %R UTC").to_string()
    });
    LinkFacts {
        link: link.kind,
        distribution: judge.distribution.to_owned(),
        verifier: excerpt(&link.verifier, 200),
        presenter: excerpt(&link.presenter, 200),
        file: link.file.map(str::to_owned),
        certificate: leaf.map(ToString::to_string),
        user: leaf.map(|leaf| leaf.common_name.clone()),
        issuer: leaf.map(|leaf| excerpt(&leaf.issuer, 120)),
        sans: leaf.and_then(|leaf| listed(&leaf.sans)),
        not_before: leaf.map(|leaf| date(leaf.not_before)),
        host: match &link.use_as {
            Use::Server(host) => host.clone(),
            Use::Client | Use::Unknown => None,
        },
        trusted: listed(&trusted),
        same_name: judged.chain_fault == Some(ChainFault::UnknownAuthority)
            && leaf.is_some_and(|leaf| {
                trusted
                    .iter()
                    .any(|authority| authority.subject == leaf.issuer)
            }),
        chain_fault: judged.chain_fault,
        chain_fault_text: judged
            .chain_fault
            .map(|fault| fault.to_string())
            .or(judged.strict_objection.map(str::to_owned)),
        ending: judged.ending.as_ref().map(ToString::to_string),
        not_after: judged.until.map(date),
        left: judged
            .until
            .map(|until| Span((until.as_second() - judge.now).abs())),
        error: match link.called {
            Some(Called::Refused(words)) => Some(words.clone()),
            Some(Called::Connected) | None => None,
        },
        fails_silently: link.fails_silently,
        metrics_server_fails: judge.metrics_server_fails,
        rotated: rotation
            .and_then(|rotation| Some(pki::describe(&rotation.certificates()[0])?.to_string())),
    }
}

fn listed(items: &[impl ToString]) -> Option<String> {
    let mut texts: Vec<_> = items
        .iter()
        .take(MAX_LISTED)
        .map(|item| excerpt(&item.to_string(), 160))
        .collect();
    if items.len() > MAX_LISTED {
        texts.push(format!("{} more", items.len() - MAX_LISTED));
    }
    (!texts.is_empty()).then(|| texts.join(", "))
}

/// `undecided` says for each link whether a rotation's effect on it is unknown.
fn gaps(
    in_use: &InUse,
    links: &[Link],
    judged: &[Judged],
    undecided: &[bool],
    options: &Options,
) -> Vec<NotChecked> {
    let is_rotating = options.rotation.is_some();
    let mut gaps = Vec::new();
    if let Some(failure) = in_use
        .connection
        .as_ref()
        .and_then(|ours| ours.failure.as_ref())
    {
        gaps.push(NotChecked::required(
            "The cluster",
            format!("It could not be read: {failure}."),
        ));
    }
    let mut unread = in_use
        .cluster
        .as_ref()
        .map_or(&[][..], |cluster| &cluster.unread);
    if options.is_brief && unread.len() > MAX_LISTED {
        let why = format!("{} kinds of object could not be read.", unread.len());
        gaps.push(
            NotChecked::optional("The certificates in use", why)
                .how("`csrprobe trust` names each, with the permission that it needs."),
        );
        unread = &[];
    }
    for unread in unread {
        let gap = NotChecked::optional(
            unread.what,
            format!("They could not be read: {}.", unread.error),
        );
        gaps.push(NotChecked {
            required: is_rotating,
            ..gap.how(format!("This needs {}.", unread.permission))
        });
    }
    gaps.extend(
        in_use
            .files
            .unread
            .iter()
            .map(|(path, why)| NotChecked::required(path, format!("It could not be read: {why}."))),
    );

    let mut unseen = IndexMap::<_, (Vec<_>, bool)>::new();
    for (index, (link, judged)) in links.iter().zip(judged).enumerate() {
        let is_undecided = undecided.get(index) == Some(&true);
        let is_said =
            (!judged.is_checked || is_undecided) && (link.object.is_some() || !options.is_brief);
        if let Some(gap) = link.gap.as_ref().filter(|_| is_said) {
            // Each handshake may fail in its own words, and one example is enough.
            let entry = unseen.entry((link.kind, gap.how)).or_default();
            entry.0.push((link, gap));
            entry.1 |= is_undecided;
        }
    }
    for ((kind, _), (members, required)) in unseen {
        let (link, Gap { why, how }) = members[0];
        let what = match (members.len(), kind) {
            (1, _) => format!("{}, verified by {}", link.presenter, link.verifier),
            (number, LinkKind::Kubelet) => count(number, "kubelet"),
            (number, LinkKind::Webhook) => count(number, "webhook"),
            (number, _) => format!("{} and {} more", link.presenter, number - 1),
        };
        let tried = members
            .iter()
            .filter(|(link, _)| link.handshake_failed)
            .count();
        let why = match tried {
            0 => why.clone(),
            _ => format!("A handshake was tried with {tried}, and failed. {why}"),
        };
        let how = Some((*how).to_owned()).filter(|how| !how.is_empty());
        gaps.push(NotChecked {
            required,
            how,
            ..NotChecked::optional(what, why)
        });
    }
    if is_rotating {
        gaps.extend(outside_the_cluster(in_use));
    }
    gaps
}

/// A node's CAs and its client certificate are only on its disk.
fn outside_the_cluster(in_use: &InUse) -> Vec<NotChecked> {
    let clients = in_use
        .files
        .kubeconfigs
        .iter()
        .filter_map(|kubeconfig| kubeconfig.client.as_ref());
    let users: HashSet<_> = clients
        .filter_map(|client| Some(pki::describe(&client.certificates[0])?.common_name))
        .collect();
    let kubelets = in_use.cluster.iter().flat_map(|cluster| &cluster.kubelets);
    let unseen = kubelets
        .filter(|kubelet| !users.contains(&format!("{NODE}{}", kubelet.node)))
        .count();
    let why = "Nodes and clients outside the cluster are seen only through --files.";
    let nodes = NotChecked::required(count(unseen, "node"), why)
        .how("Run it on each with --files /etc/kubernetes --files /var/lib/kubelet/pki.");
    let mut gaps = Vec::from_iter((unseen > 0).then_some(nodes));
    gaps.push(NotChecked::optional("Other clients", why).how("Name their kubeconfigs in --files."));
    gaps.push(
        NotChecked::optional(
            "Running programs",
            "Many keep the CAs and certificates that they read when they started.",
        )
        .how("Restart them after a file changes."),
    );
    gaps
}

/// What is wrong with our own connection, and what to do. `None` if its certificates are in order.
pub(crate) fn refusal(ours: OurConnection, now: i64, causes: &Causes) -> Option<String> {
    let in_use = InUse {
        now,
        connection: Some(ours),
        ..InUse::default()
    };
    let options = Options {
        causes,
        distribution: "unrecognised",
        expires_within: 0,
        rotation: None,
        objects: &[],
        is_brief: true,
    };
    let report = assess(&in_use, &options);
    let Cause { fix, .. } = &report.assessment.faults().next()?.cause;
    let text = report.assessment.faults().next()?.cause.text();
    Some(one_line(&format!(
        "{text} {}",
        fix.as_deref().unwrap_or_default()
    )))
}
