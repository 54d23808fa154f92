//! `csrprobe completions` and `csrprobe man`.

use std::path::PathBuf;

use super::exit::{Done, Failure};
use super::output::{make_folder, print};
use crate::judge::Status;

#[derive(clap::Args)]
pub(super) struct CompletionArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct ManArgs {
    /// Write csrprobe.1 and a page for each command into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn completions(args: &CompletionArgs, mut command: clap::Command) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "csrprobe", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Status::AsExpected)
}

pub(super) fn man(args: &ManArgs, command: clap::Command) -> Done {
    match &args.out {
        Some(folder) => {
            make_folder(folder)?;
            clap_mangen::generate_to(command, folder).map_err(|error| {
                Failure::usage(format!("cannot write in {}: {error}", folder.display()))
            })?;
        }
        None => {
            let mut page = Vec::new();
            clap_mangen::Man::new(command).render(&mut page).map_err(Failure::untested)?;
            print(&String::from_utf8_lossy(&page))?;
        }
    }
    Ok(Status::AsExpected)
}
