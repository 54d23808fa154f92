//! Kubeconfigs as users write them, against one real API server that all these tests share.

mod certificates;
mod downloads;
mod environment;
#[cfg(unix)]
mod forms;
mod limits;
#[cfg(unix)]
mod plugins;
mod refusals;
mod scene;
mod sending;
mod servers;
