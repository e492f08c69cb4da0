//! An HTTP/1.1 server on loopback, with a thread a connection, that can stall, split and cut its answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub method: String,
    /// With the query.
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Which of the server's connections it came on, from 0.
    pub connection: usize,
}

impl HttpRequest {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// `Null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn read(reader: &mut impl BufRead, connection: usize) -> Option<Self> {
        let mut lines = reader.lines().map_while(Result::ok);
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let headers = lines.map_while(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_lowercase(), value.trim().to_owned()))
        });
        let (method, path) = (words.next()?, words.next()?);
        let mut request =
            Self { method, path, headers: headers.collect(), body: Vec::new(), connection };
        request.body = vec![0; request.header("content-length").unwrap_or("0").parse().ok()?];
        reader.read_exact(&mut request.body).ok()?;
        Some(request)
    }
}

/// The way back to the client.
pub struct Connection(TcpStream);

impl Connection {
    pub fn send(&mut self, status: u16, headers: &[(&str, &str)], body: &[u8]) -> io::Result<()> {
        self.head(status, headers, &format!("content-length: {}", body.len()))?;
        self.0.write_all(body)
    }

    pub fn send_json(&mut self, status: u16, body: &Value) -> io::Result<()> {
        self.send(status, &[("content-type", "application/json")], body.to_string().as_bytes())
    }

    pub fn start_chunks(&mut self, status: u16, headers: &[(&str, &str)]) -> io::Result<()> {
        self.head(status, headers, "transfer-encoding: chunked")
    }

    /// An empty chunk ends the body.
    pub fn send_chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    }

    pub fn hang_up(&mut self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Both)
    }

    /// Whether the client has closed its end.
    pub fn is_abandoned(&self) -> bool {
        let peeked = self.0.set_nonblocking(true).and_then(|()| self.0.peek(&mut [0]));
        let _ = self.0.set_nonblocking(false);
        peeked.map_or_else(|error| error.kind() != io::ErrorKind::WouldBlock, |count| count == 0)
    }

    fn head(&mut self, status: u16, headers: &[(&str, &str)], framing: &str) -> io::Result<()> {
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.0.write_all(
            format!("HTTP/1.1 {status} Scripted\r\n{headers}{framing}\r\n\r\n").as_bytes(),
        )
    }
}

/// Listens on a free port until it is dropped.
pub struct HttpServer {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl HttpServer {
    /// An error from `answer` closes the connection.
    pub fn start(
        answer: impl Fn(HttpRequest, &mut Connection) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), stopped: Arc::default() };
        let (stopped, answer) = (server.stopped.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            let streams = listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst));
            for (number, stream) in streams.flatten().enumerate() {
                let answer = answer.clone();
                std::thread::spawn(move || -> io::Result<()> {
                    stream.set_nodelay(true)?;
                    let mut reader = BufReader::new(stream.try_clone()?);
                    let mut connection = Connection(stream);
                    while let Some(request) = HttpRequest::read(reader.by_ref(), number) {
                        answer(request, &mut connection)?;
                    }
                    Ok(())
                });
            }
        });
        server
    }

    /// As `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that is waiting to accept.
        let _ = TcpStream::connect(self.address);
    }
}
