//! An artifact served by the user's own llama-server, for types that only a fork can load.

mod drive;
mod hardware;
mod instance;
mod layout;
mod process;
mod sequence;
mod vocabulary;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::drive::{End, Queue, drive};
use self::hardware::Hardware;
use self::instance::{Instance, Refused};
use self::layout::Layout;
use self::sequence::Sequence;
use super::group::{Group, groups};
use super::long_rope::LongRope;
use super::precision;
use super::prompting::Prompting;
use super::{Backend, EngineOptions, Event, Prompt, Request, Sink};
use crate::artifact::gguf::Header;
use crate::artifact::{Artifact, Contents};
use crate::schema::{Execution, ExecutionKind, FormatVersion, Generation, Message};
use crate::util::{Reporter, locked};

/// Restarts in a row, with no token drawn between them, before Burette gives up.
const MAX_RESTARTS: u32 = 3;

/// The process ends when this is dropped.
pub struct Server<'a> {
    reporter: &'a dyn Reporter,
    launcher: Launcher,
    header: Header,
    prompting: Prompting,
    /// A small instance that only tokenizes. It makes way for those that generate.
    tokenizer: Mutex<Option<Instance>>,
}

struct Launcher {
    binary: PathBuf,
    artifact: Artifact,
    options: EngineOptions,
    hardware: Hardware,
    long_rope: Option<LongRope>,
}

impl<'a> Server<'a> {
    pub fn start(
        binary: &Path,
        artifact: &Artifact,
        options: &EngineOptions,
        reporter: &'a dyn Reporter,
    ) -> Result<Self> {
        let header = Contents::read(&artifact.path)?.header;
        let hardware = Hardware::of(binary, options.gpus.as_deref())
            .with_context(|| format!("cannot run the server {}", binary.display()))?;
        let launcher = Launcher {
            binary: binary.to_owned(),
            artifact: artifact.clone(),
            options: options.clone(),
            hardware,
            long_rope: LongRope::of(&header),
        };
        let instance = launcher.launch(Layout::SMALLEST)?;
        let prompting = vocabulary::read(&header, &instance)
            .map(|vocabulary| Prompting::new(header.chat_template(), &vocabulary))
            .with_context(|| format!("cannot prompt {}", artifact.path.display()))?;
        Ok(Self {
            reporter,
            launcher,
            header,
            prompting,
            tokenizer: Mutex::new(Some(instance)),
        })
    }

    fn tokenize(&self, text: &str, parse_special: bool) -> Result<Vec<i32>> {
        let mut tokenizer = locked(&self.tokenizer);
        let mut crashes = 0;
        loop {
            let instance = tokenizer
                .take()
                .map_or_else(|| self.launcher.launch(Layout::SMALLEST), Ok)?;
            match instance.tokenize(text, false, parse_special) {
                Err(error) if !error.is::<Refused>() => {
                    count_crash(&mut crashes, instance.abandon(error), self.reporter)?
                }
                result => {
                    *tokenizer = Some(instance);
                    return result;
                }
            }
        }
    }

    fn layout(&self, group: &Group, sequences: &VecDeque<Sequence>) -> Layout {
        let Launcher {
            artifact,
            options,
            hardware,
            ..
        } = &self.launcher;
        let bytes = hardware.cache_bytes(artifact.locked.facts.tensor_bytes);
        let tokens = bytes / hardware::token_bytes(&self.header, group.kv_cache).max(1);
        let needs = sequences
            .iter()
            .map(|it| it.slot_tokens(self.trained_context()));
        Layout::plan(group, needs.collect(), tokens, options.parallel)
    }

    /// Finishes or pauses every sequence, unless the sink ends the generation: then false.
    fn drain(&self, layout: Layout, queue: &Mutex<Queue>, sink: Sink) -> Result<bool> {
        let mut crashes = 0;
        loop {
            let started = self
                .launcher
                .launch(layout)
                .and_then(|instance| Ok((self.execution(&instance, layout)?, instance)));
            let (execution, instance) = match started {
                Ok(started) => started,
                Err(error) => {
                    self.launcher.artifact.check_unchanged()?;
                    count_crash(&mut crashes, error, self.reporter)?;
                    continue;
                }
            };
            if sink(Event::Started(execution))?.is_break() {
                return Ok(false);
            }
            match drive(&instance, layout, self.trained_context(), queue, sink)? {
                End::Done => return Ok(true),
                End::Broken => return Ok(false),
                End::Crashed {
                    error,
                    made_progress,
                } => {
                    if made_progress {
                        crashes = 0;
                    }
                    count_crash(&mut crashes, error, self.reporter)?;
                }
            }
        }
    }

    fn execution(&self, instance: &Instance, layout: Layout) -> Result<Execution> {
        let Launcher {
            options, hardware, ..
        } = &self.launcher;
        let about: Value = instance.get("props")?;
        let switches = precision::switches(hardware.backend());
        let settings = [
            ("parallel", Some(json!(layout.slots))),
            ("threads", options.threads.map(Value::from)),
            (
                Execution::TRAINED_CONTEXT,
                Some(json!(self.trained_context())),
            ),
            (
                Execution::SWITCHES,
                (!switches.is_empty()).then(|| json!(switches)),
            ),
        ];
        Ok(Execution {
            format_version: FormatVersion,
            kind: ExecutionKind::Server,
            engine: format!(
                "llama-server {}",
                about["build_info"]
                    .as_str()
                    .unwrap_or("of an unknown build")
            ),
            measured_on: hardware.measured_on(),
            backend: hardware.backend().to_owned(),
            settings: settings
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?)))
                .collect(),
        })
    }
}

impl Backend for Server<'_> {
    fn kind(&self) -> ExecutionKind {
        ExecutionKind::Server
    }

    fn prompt(&self, messages: &[Message], generation: &Generation) -> Result<Prompt> {
        self.prompting
            .prompt(messages, generation, &|text, special| {
                self.tokenize(text, special)
            })
    }

    fn trained_context(&self) -> u32 {
        let stated = self
            .header
            .hyperparameter("context_length")
            .filter(|length| *length > 0);
        stated
            .and_then(|length| length.try_into().ok())
            .unwrap_or(u32::MAX)
    }

    fn generate(&self, requests: &[Request], sink: Sink) -> Result<()> {
        locked(&self.tokenizer).take();
        for group in groups(
            requests,
            self.trained_context(),
            self.launcher.long_rope.as_ref(),
        )? {
            let sequences = group.requests.iter().flat_map(|&index| {
                let request = &requests[index];
                let begun = request
                    .begun
                    .iter()
                    .map(|(attempt, tokens)| (attempt, &tokens[..]));
                let new = request.attempts.iter().map(|attempt| (attempt, &[][..]));
                begun
                    .chain(new)
                    .map(move |(&attempt, tokens)| Sequence::new(index, request, attempt, tokens))
            });
            let mut waiting: VecDeque<_> = sequences.collect();
            while !waiting.is_empty() {
                let layout = self.layout(&group, &waiting);
                let queue = Mutex::new(Queue {
                    waiting,
                    ..Queue::default()
                });
                if !self.drain(layout, &queue, sink)? {
                    return Ok(());
                }
                waiting = std::mem::take(&mut locked(&queue).paused);
            }
        }
        Ok(())
    }
}

/// Warns of a restart, or gives up.
fn count_crash(crashes: &mut u32, error: anyhow::Error, reporter: &dyn Reporter) -> Result<()> {
    *crashes += 1;
    if *crashes > MAX_RESTARTS {
        let advice = "finished attempts are kept; if it ran out of memory, try a lower --parallel";
        return Err(error.context(format!(
            "the server failed {crashes} times in a row ({advice})"
        )));
    }
    reporter.warn(&format!("restarting the server: {error:#}"));
    Ok(())
}

impl Launcher {
    fn launch(&self, layout: Layout) -> Result<Instance> {
        let Self {
            binary,
            artifact,
            options,
            hardware,
            long_rope,
        } = self;
        let mut flags = vec![
            ("--parallel", layout.slots.to_string()),
            (
                "--ctx-size",
                (layout.slot_tokens * u64::from(layout.slots)).to_string(),
            ),
            ("--cache-type-k", layout.kv_cache.to_string()),
            ("--cache-type-v", layout.kv_cache.to_string()),
            ("--n-gpu-layers", "999".into()),
            // Prompts come as tokens, so the server need not understand the model's own template.
            ("--chat-template", "chatml".into()),
        ];
        flags.extend(
            options
                .threads
                .map(|threads| ("--threads", threads.to_string())),
        );
        if let Some((key, value)) = long_rope.as_ref().map(|rope| rope.pin(layout.is_long_rope)) {
            flags.push(("--override-kv", format!("{key}=int:{value}")));
        }
        if options.gpus.is_some() {
            let devices: Vec<_> = hardware.gpus.iter().map(|gpu| &*gpu.device).collect();
            flags.push((
                "--device",
                if devices.is_empty() {
                    "none".into()
                } else {
                    devices.join(",")
                },
            ));
        }
        let switches = precision::safe_switches()?;
        let command = || {
            let mut command = instance::command(binary);
            command.envs(switches.iter().copied());
            command.arg("--model").arg(&artifact.path);
            command.args(flags.iter().flat_map(|(flag, value)| [*flag, value]));
            // A server that returns only text must write out the special tokens in it.
            command.arg("--special");
            // As a variable, since older servers would refuse the flag. No prompt comes back.
            command.env("LLAMA_ARG_CACHE_RAM", "0");
            command
        };
        // llama-server often exits before it has written why, so the quant is named here.
        let instance = Instance::launch(command).with_context(|| {
            format!(
                "{} cannot serve the {} file {}",
                binary.display(),
                artifact.locked.facts.quant,
                artifact.path.display()
            )
        })?;
        artifact.check_unchanged()?;
        Ok(instance)
    }
}
