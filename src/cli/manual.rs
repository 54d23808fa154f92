//! The commands that describe csrprobe itself: `causes`, `schema`, `completions` and `man`.

use std::path::PathBuf;

use super::failure::Failure;
use super::options::CaseFiles;
use super::output::{OutputFile, make_folder, print};
use crate::render::{self, json::json};
use crate::report::Report;

/// The sections of csrprobe(1) that the command line's help does not supply, in roff.
const CLOSING_SECTIONS: &str = r#".SH ENVIRONMENT
.TP
.B KUBECONFIG
The kubeconfigs to merge, as for kubectl.
.TP
.B CSRPROBE_CACHE_DIR
Where the programs of local control planes are kept.
.TP
.BR CSRPROBE_KUBERNETES_MIRROR ", " CSRPROBE_ETCD_MIRROR
The base URLs to download those programs from.
.TP
.B CSRPROBE_SERVICE_ACCOUNT_DIR
In a pod, the folder that holds the service account's token and ca.crt.
.SH EXAMPLES
.TP
.B csrprobe run \-\-local
Test a throwaway control plane.
.TP
.B csrprobe run \-\-context staging \-\-report staging.json
Test a cluster of yours, after asking, and keep the report.
.TP
.B csrprobe run \-\-all\-contexts \-\-report\-dir new \-\-baseline old
Test every cluster in the kubeconfig, each against its earlier report.
.SH "SEE ALSO"
.BR kubectl (1),
.BR kind (1)
"#;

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

pub(super) fn completions(
    args: &CompletionArgs,
    mut command: clap::Command,
) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "csrprobe", &mut script);
    print(&String::from_utf8_lossy(&script))
}

pub(super) fn man(args: &ManArgs, command: clap::Command) -> Result<(), Failure> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let main_page = page(&command)?.replace(".SH EXTRA\nExit codes:\n", ".SH \"EXIT STATUS\"\n")
        + CLOSING_SECTIONS;
    let Some(folder) = &args.out else {
        return print(&main_page);
    };
    make_folder(folder)?;
    let write = |name: &str, page: &str| OutputFile::check(&folder.join(name))?.write(&page);
    write("csrprobe.1", &main_page)?;
    for subcommand in command.get_subcommands() {
        let page = page(subcommand)? + ".SH \"SEE ALSO\"\n.BR csrprobe (1)\n";
        write(&format!("csrprobe-{}.1", subcommand.get_name()), &page)?;
    }
    Ok(())
}

fn page(command: &clap::Command) -> Result<String, Failure> {
    let source = concat!("csrprobe ", env!("CARGO_PKG_VERSION"));
    let mut page = Vec::new();
    // Without a date, even an empty one, the source would be read as the date.
    let man = clap_mangen::Man::new(command.clone())
        .date(r#""""#)
        .source(source);
    man.render(&mut page).map_err(Failure::untested)?;
    // A flag that is hyphenated at the end of a line cannot be searched for or copied.
    Ok(String::from_utf8_lossy(&page).replacen(".SH NAME\n", ".nh\n.ad l\n.SH NAME\n", 1))
}

#[derive(clap::Args)]
pub(super) struct CausesArgs {
    /// Print the facts that your own causes may test and quote
    #[arg(long)]
    facts: bool,
    #[command(flatten)]
    files: CaseFiles,
}

pub(super) fn causes(args: &CausesArgs) -> Result<(), Failure> {
    let catalog = args.files.catalog()?;
    print(&match args.facts {
        true => render::causes::facts(),
        false => render::causes::causes(&catalog),
    })
}

pub(super) fn schema() -> Result<(), Failure> {
    print(&json(schemars::schema_for!(Report).as_value()))
}
