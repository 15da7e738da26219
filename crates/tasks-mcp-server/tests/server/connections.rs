//! Connections over HTTP that show no token.

use std::{future::pending, net::SocketAddr, time::Duration};

use tasks_mcp_server::{Http, Server};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{self, timeout},
};

use crate::client::registry;

/// Less than the 30 s after which hyper closes an idle connection by itself.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(9);

async fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, http) =
        (listener.local_addr().unwrap(), Http::new().token("ann", "good").unwrap());
    tokio::spawn(async { Server::new(registry()).serve_http(listener, http, pending()).await });
    address
}

/// Makes a request that has no body, and gives the status of the response.
async fn status(socket: &mut TcpStream, token: &str) -> String {
    let request =
        format!("PUT / HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = [0; 4096];
    let length = socket.read(&mut response).await.unwrap();
    String::from_utf8_lossy(&response[..length]).split(' ').nth(1).unwrap().into()
}

#[tokio::test]
async fn only_a_connection_with_a_token_outlasts_ten_seconds() {
    let address = start().await;
    let mut anonymous = Vec::new();
    for sent in ["", "POST / HTTP/1.1\r\nHo", "POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\n{"] {
        anonymous.push(TcpStream::connect(address).await.unwrap());
        anonymous.last_mut().unwrap().write_all(sent.as_bytes()).await.unwrap();
    }
    anonymous.push(TcpStream::connect(address).await.unwrap());
    assert_eq!(status(anonymous.last_mut().unwrap(), "bad").await, "401");
    let mut known = TcpStream::connect(address).await.unwrap();
    assert_eq!(status(&mut known, "good").await, "405");

    time::pause();
    time::advance(Duration::from_secs(11)).await;
    time::resume();
    for mut socket in anonymous {
        assert!(timeout(CLOSE_TIMEOUT, socket.read_to_end(&mut Vec::new())).await.is_ok());
    }
    assert_eq!(status(&mut known, "good").await, "405");
}
