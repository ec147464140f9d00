//! What local Spark needs of Unix. The command line for Windows has this kind's schema, but never runs a cluster.

pub use implementation::*;

#[cfg(unix)]
mod implementation {
    use std::{
        fs::{self, File, OpenOptions},
        io,
        os::unix::{
            fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
            process::CommandExt,
        },
        path::Path,
        process::Command,
    };

    use nix::{sys::signal::Signal, unistd::Pid};

    /// A file that is created with these options can be read only by its owner.
    pub fn private_file() -> OpenOptions {
        File::options().mode(0o600).clone()
    }

    pub fn make_private_folder(folder: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    pub fn make_executable(file: &Path) -> io::Result<()> {
        fs::set_permissions(file, fs::Permissions::from_mode(0o500))
    }

    pub fn give_own_session(command: &mut Command) {
        // SAFETY: `setsid` is one system call, which may be made between fork and exec.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    }

    /// Fails only if the system has no signal of this name. The process may have ended meanwhile.
    pub fn signal(pid: i32, name: &str) -> io::Result<()> {
        _ = nix::sys::signal::kill(Pid::from_raw(pid), name.parse::<Signal>()?);
        Ok(())
    }
}

#[cfg(not(unix))]
mod implementation {
    use std::{fs, io, path::Path, process::Command};

    pub fn private_file() -> fs::OpenOptions {
        fs::File::options()
    }

    pub fn make_private_folder(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn make_executable(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn give_own_session(_: &mut Command) {}

    pub fn signal(_: i32, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
