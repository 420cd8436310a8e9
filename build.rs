//! Gives every install route a ggml without AMX, and with the other instructions of this CPU.
//!
//! A checkout gets both from .cargo/config.toml, which `cargo install --git` does not read. No
//! package can configure a dependency's build, so there ggml's CPU backend is compiled once more,
//! and linked ahead of the one in llama-cpp-sys-2.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=BURETTE_PORTABLE");
    println!("cargo::rerun-if-changed=.cargo/native.cmake");
    #[cfg(all(unix, feature = "engine", not(feature = "dynamic-backends")))]
    native::link_cpu_backend()?;
    #[cfg(feature = "dynamic-backends")]
    remove_amx_backend()?;
    Ok(())
}

/// ggml builds a backend for each kind of CPU, with no way to leave one out. Without this one, a
/// CPU with AMX loads the next best, which has all its other instructions.
#[cfg(feature = "dynamic-backends")]
fn remove_amx_backend() -> std::io::Result<()> {
    let Some(folder) = std::env::var_os("DEP_LLAMA_BACKENDS_DIR") else {
        return Ok(());
    };
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_string_lossy()
            .contains("sapphirerapids")
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(all(unix, feature = "engine", not(feature = "dynamic-backends")))]
mod native {
    use std::path::Path;
    use std::{env, fs, io};

    pub fn link_cpu_backend() -> io::Result<()> {
        let Some(source) = source_to_compile_again() else {
            return Ok(());
        };
        let mut config = cmake::Config::new(source);
        for part in ["APP", "COMMON", "EXAMPLES", "SERVER", "TESTS", "TOOLS"] {
            config.define(format!("LLAMA_BUILD_{part}"), "OFF");
        }
        config.define("BUILD_SHARED_LIBS", "OFF");
        config.define(
            "CMAKE_PROJECT_INCLUDE",
            std::path::absolute(".cargo/native.cmake")?,
        );
        // Only Linux links the OpenMP library, as Cargo.toml says.
        let has_openmp = cfg!(target_os = "linux");
        config.define("GGML_OPENMP", if has_openmp { "ON" } else { "OFF" });
        // llama-cpp-sys-2 passes these on too.
        for (name, value) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GGML_") {
                config.define(name, value);
            }
        }
        let out = config.profile("Release").build_target("ggml-cpu").build();
        let built = out.join("build/ggml/src/libggml-cpu.a");
        fs::copy(built, out.join("libggml-cpu-native.a"))?;
        println!("cargo::rustc-link-search=native={}", out.display());
        println!("cargo::rustc-link-lib=static:+whole-archive=ggml-cpu-native");
        Ok(())
    }

    /// Returns the folder of llama.cpp's source, unless its CPU backend is right already.
    fn source_to_compile_again() -> Option<String> {
        if env::var_os("BURETTE_PORTABLE").is_some() || env::var("HOST") != env::var("TARGET") {
            return None;
        }
        let installed = env::var_os("DEP_LLAMA_GGML_CMAKE_DIR")?;
        let cache = Path::new(&installed).join("../../build/CMakeCache.txt");
        let cache = fs::read_to_string(cache).ok()?;
        let setting = |name| cache.lines().find_map(|line| line.strip_prefix(name));
        let source = setting("CMAKE_HOME_DIRECTORY:INTERNAL=")?;
        let is_right = ["GGML_NATIVE:BOOL=", "BURETTE_NO_AMX:BOOL="]
            .into_iter()
            .all(|name| setting(name) == Some("ON"));
        (!is_right).then(|| source.to_owned())
    }
}
