//! Signers that are slow, paused, busy or gone. Silence is a stall only when nothing else explains it.

use std::sync::{Arc, Once};
use std::time::Duration;

use csrprobe::harness::LocalCluster;

use crate::stage::{
    FAILS, Fault, Proxy, STALLS, assert_nothing_left, decide, other_request, outcomes, run_of,
};
use crate::support::{Api, Desk, REQUESTS, USER, plane, result, results};

/// Twenty cases that the built-in signers answer, except one that is rejected.
const ANSWERED: &str = "matrix/v1/{kube-apiserver-client,kubelet-serving}/server-ds-ke/*";

#[test]
fn a_signer_that_answers_four_requests_a_second() {
    let slow = plane().controller_manager_arg("--kube-api-qps=4");
    let cluster = Arc::new(
        slow.controller_manager_arg("--kube-api-burst=1")
            .start()
            .unwrap(),
    );
    is_waited_for_through_a_pause(&cluster);
    is_waited_for_behind_other_peoples_requests(&cluster);
    is_an_error_once_it_stops(&cluster);
}

/// The pause lasts for two deadlines.
fn is_waited_for_through_a_pause(cluster: &Arc<LocalCluster>) {
    let proxy = after_first_answer(cluster, |cluster| {
        cluster.pause_signer().unwrap();
        std::thread::sleep(Duration::from_secs(4));
        cluster.resume_signer().unwrap();
    });
    let desk = Desk::new();
    desk.run_on(
        proxy.kubeconfig(),
        &(run_of(&[ANSWERED, STALLS]) + " --stall-after 2s"),
    )
    .exits(0);
    let report = desk.json("r.json");
    assert_eq!(result(&report, STALLS)["outcome"], "stalled");
    assert_eq!(
        outcomes(&report)
            .iter()
            .filter(|outcome| **outcome == "stalled")
            .count(),
        1
    );
}

/// Our request waits for three deadlines, while another signer answers at once.
fn is_waited_for_behind_other_peoples_requests(cluster: &LocalCluster) {
    let (desk, api) = (Desk::new(), Api::new(cluster.kubeconfig()));
    cluster.pause_signer().unwrap();
    for name in (0..28).map(|number| format!("theirs-{number}")) {
        api.post(REQUESTS, &other_request(&name));
        decide(&api, &name, "Approved", "");
    }
    cluster.resume_signer().unwrap();
    desk.run_on(
        cluster.kubeconfig(),
        &(run_of(&[USER, FAILS]) + " --stall-after 2s"),
    )
    .exits(0);
    assert_eq!(outcomes(&desk.json("r.json")), ["issued", "failed"]);
}

fn is_an_error_once_it_stops(cluster: &Arc<LocalCluster>) {
    let proxy = after_first_answer(cluster, |cluster| cluster.pause_signer().unwrap());
    let desk = Desk::new();
    let ran = desk.run_on(
        proxy.kubeconfig(),
        &(run_of(&[ANSWERED]) + " --stall-after 2s"),
    );
    assert_nothing_left(cluster, &ran.exits(3).says("then stopped"));
    let report = desk.json("r.json");
    assert!(
        results(&report)
            .iter()
            .all(|result| result["outcome"] != "stalled"),
        "{report}"
    );
}

/// Calls `act` at the first DELETE, since csrprobe deletes a request once it has been answered.
fn after_first_answer(cluster: &Arc<LocalCluster>, act: fn(&LocalCluster)) -> Proxy {
    let (once, weak) = (Once::new(), Arc::downgrade(cluster));
    Proxy::start(cluster, move |call| {
        if call.method == "DELETE" {
            once.call_once(|| act(&weak.upgrade().unwrap()));
        }
        Fault::None
    })
}
