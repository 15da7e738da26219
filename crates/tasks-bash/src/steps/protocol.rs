//! What a caller and a keeper say to the runner, and the runner to them.
//!
//! A connection carries frames, each a length, a tag and then JSON or raw output. It opens with a
//! [`Hello`], which the runner answers with a `Result<()>`.

use std::{ffi::OsString, io, path::Path, time::Duration};

use futures_util::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tasks_core::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

/// The variable that holds a ticket: a secret, a colon and the channel's address. With no secret,
/// the rest says why there is no channel.
pub(crate) const VARIABLE: &str = "TASKS_CHANNEL";

/// An upgrade replaces the program that scripts call, while their runner goes on.
pub(super) const VERSION: u32 = 1;

const MAX_FRAME_BYTES: usize = 16 << 20;
const JSON: u8 = 2;

/// It must keep its form in all versions.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) version: u32,
    pub(super) secret: String,
}

/// What follows a caller's [`StepRequest`](super::StepRequest), beside any stored stdout.
#[derive(Serialize, Deserialize)]
pub(super) enum ToCaller {
    /// The command may run. Its keeper gets this ticket.
    StartKeeper(String),
    /// The step's outcome is stored. The notes are for stderr.
    Ended {
        exit_code: i32,
        notes: Vec<String>,
    },
    Refused(Error),
}

/// The runner's first message to a keeper. A later one is a grace period, and orders a stop.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) words: Vec<OsString>,
    /// To set, or with `None` to remove.
    pub(super) variables: Vec<(OsString, Option<OsString>)>,
    /// For a stop that the keeper makes by itself.
    pub(super) grace: Duration,
    pub(super) stops_leftovers: bool,
    /// As it was when the step was asked for.
    pub(super) input_is_at_end: bool,
}

/// What a keeper says, beside the command's output.
#[derive(Serialize, Deserialize)]
pub(super) enum FromKeeper {
    /// Its own id and start time.
    Began(u32, String),
    Ended(Exit),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Exit {
    pub(super) success: bool,
    pub(super) code: Option<i32>,
    pub(super) signal: Option<String>,
    pub(super) detail: Option<String>,
    pub(super) survivors: Vec<String>,
    pub(super) before_stop: bool,
    /// Whether its stdout was seen whole, and did not depend on input.
    pub(super) is_replayable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stream {
    Stdout = 0,
    Stderr = 1,
}

pub(super) enum Frame<T> {
    Output(Stream, Vec<u8>),
    Message(T),
}

pub(super) struct Connection {
    pub(super) incoming: Incoming,
    pub(super) outgoing: Outgoing,
}

pub(super) struct Incoming(FramedRead<Box<dyn AsyncRead + Send + Unpin>, LengthDelimitedCodec>);
pub(super) struct Outgoing(Box<dyn AsyncWrite + Send + Unpin>);

impl Connection {
    pub(super) fn new(socket: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = tokio::io::split(socket);
        let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
        let incoming = Incoming(FramedRead::new(Box::new(reader), codec));
        Self { incoming, outgoing: Outgoing(Box::new(writer)) }
    }

    /// Connects to the runner that gave this ticket.
    pub(super) async fn open(ticket: &str) -> Result<Self> {
        let (secret, address) = match ticket.split_once(':') {
            Some(("", cause)) => return Err(Error::unavailable(cause)),
            Some(parts) => parts,
            None => {
                return Err(Error::invalid(format!("{VARIABLE} was changed; leave it as it is")));
            }
        };
        let socket = tasks_os::socket::connect(Path::new(address)).await.map_err(|error| {
            Error::unavailable(format!(
                "cannot reach the process that runs this script, at {address}: {error}. If a sandbox \
                 blocks that channel, the script can have no steps; run the command directly"
            ))
        })?;
        let mut this = Self::new(socket);
        let hello = Hello { version: VERSION, secret: secret.to_owned() };
        this.outgoing.send(&hello).await.map_err(runner_gone)?;
        this.incoming.message::<Result<()>>().await.map_err(runner_gone)??;
        Ok(this)
    }
}

impl Incoming {
    /// The end of the connection is an error. Cancel-safe.
    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> io::Result<Frame<T>> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        match frame.split_first() {
            Some((0, bytes)) => Ok(Frame::Output(Stream::Stdout, bytes.into())),
            Some((1, bytes)) => Ok(Frame::Output(Stream::Stderr, bytes.into())),
            Some((&JSON, json)) => Ok(Frame::Message(serde_json::from_slice(json)?)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// The next frame, which must be no output.
    pub(super) async fn message<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        match self.next().await? {
            Frame::Message(message) => Ok(message),
            Frame::Output(..) => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Returns when the other side, which has no more to say, is gone.
    pub(super) async fn closed(&mut self) {
        while let Some(Ok(_)) = self.0.next().await {}
    }
}

impl Outgoing {
    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.frame(JSON, &serde_json::to_vec(message)?).await
    }

    pub(super) async fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.frame(stream as u8, bytes).await
    }

    async fn frame(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        if body.len() >= MAX_FRAME_BYTES {
            return Err(io::Error::other(format!("a message is at most {MAX_FRAME_BYTES} bytes")));
        }
        self.0.write_all(&[&(body.len() as u32 + 1).to_be_bytes()[..], &[tag], body].concat()).await
    }
}

pub(super) fn runner_gone(error: io::Error) -> Error {
    Error::unavailable(format!("lost touch with the process that runs this script: {error}"))
}
