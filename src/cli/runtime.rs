//! The runtime of the commands that talk to a cluster.

use super::failure::Failure;

pub(super) fn block_on<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // Work is bound by the cluster, so more threads would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime = runtime.map_err(Failure::untested)?;
    let done = runtime.block_on(command);
    // A thread may still be waiting at a prompt or making a key, and there is no need to wait for it.
    runtime.shutdown_background();
    done
}
