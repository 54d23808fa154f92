//! A control plane made of real programs on loopback. `upstream`, `kubeadm`, `k3s` and `k0s` each
//! start one distribution, and the other modules are what they share.

mod builder;
mod cluster;
mod files;
mod flags;
mod k0s;
mod k3s;
mod kubeadm;
mod options;
mod ports;
mod setup;
mod upstream;

pub use self::builder::LocalBuilder;
pub use self::cluster::LocalCluster;

#[cfg(all(test, target_os = "linux"))]
mod kubelet_tests;
#[cfg(test)]
mod tests;
