//! A relay between one process and its test cluster, which can fail as a network does.

use std::{io, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Line {
    Clear,
    /// Nothing gets through, and nothing is closed. It all arrives once the line is clear.
    Cut,
    /// The connection that next commits is closed, with or without that commit being passed on.
    BreaksAtCommit {
        delivered: bool,
    },
    /// The connection that next commits falls silent for good instead, like a frozen process.
    FreezesAtCommit,
}

pub(crate) struct Relay {
    pub(crate) url: String,
    line: Arc<watch::Sender<Line>>,
}

impl Relay {
    pub(crate) async fn to(url: &str, port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own_port = listener.local_addr().unwrap().port();
        let line = Arc::new(watch::Sender::new(Line::Clear));
        let shared = Arc::clone(&line);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port, Arc::clone(&shared)));
            }
        });
        Self { url: url.replace(&format!(":{port}/"), &format!(":{own_port}/")), line }
    }

    pub(crate) fn set(&self, line: Line) {
        self.line.send_replace(line);
    }

    /// Waits until a fault that happens once has happened.
    pub(crate) async fn sprung(&self) {
        self.line.subscribe().wait_for(|line| *line == Line::Clear).await.unwrap();
    }
}

async fn carry(mut client: TcpStream, port: u16, line: Arc<watch::Sender<Line>>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut up, mut down) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    loop {
        let (bytes, to, is_request) = tokio::select! {
            count = client.read(&mut up) => (&up[..count?], &mut server, true),
            count = server.read(&mut down) => (&down[..count?], &mut client, false),
        };
        let state = *line.subscribe().wait_for(|line| *line != Line::Cut).await.unwrap();
        if bytes.is_empty() {
            return Ok(());
        }
        if state == Line::Clear || !is_request || !bytes.windows(7).any(|it| it == b"COMMIT\0") {
            to.write_all(bytes).await?;
            continue;
        }
        line.send_replace(Line::Clear);
        match state {
            Line::FreezesAtCommit => std::future::pending().await,
            Line::BreaksAtCommit { delivered: true } => to.write_all(bytes).await?,
            _ => {}
        }
        drop(client);
        server.shutdown().await?;
        return server.read_to_end(&mut down).await.map(drop);
    }
}
