//! Keeping a [`Screen`] up to date, off the runtime.
//!
//! The program decides what drawing costs: nine bytes can repeat a character 65,535 times, and two
//! can reset a million cells. So the screen is drawn on a blocking thread, in slices of time, and
//! nobody waits long for it to catch up.

use std::{
    future::pending,
    mem,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tasks_core::Result;
use tasks_os::blocking;
use tokio::time::timeout;

use super::screen::{Drawn, Screen, Size, View};

/// How long one call draws before it gives its thread back.
const TIME_SLICE: Duration = Duration::from_millis(10);
const CATCH_UP_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Renderer {
    screen: Arc<Mutex<Screen>>,
    /// The size that the next slice gives the screen, and whether that is a new one.
    size: Size,
    resized: bool,
    /// Output that the screen has not been given yet.
    incoming: Vec<u8>,
    /// How many bytes the screen was given and has not drawn.
    backlog: usize,
    slice: Option<Pin<Box<dyn Future<Output = Option<Drawn>> + Send>>>,
    /// As of the last slice.
    view: View,
    /// Whether [`catch_up`](Self::catch_up) has timed out, and the screen has been behind since.
    lagging: bool,
}

impl Renderer {
    pub(super) fn new() -> Self {
        Self {
            screen: Arc::new(Mutex::new(Screen::new())),
            size: Size::DEFAULT,
            resized: false,
            incoming: Vec::new(),
            backlog: 0,
            slice: None,
            view: View::default(),
            lagging: false,
        }
    }

    pub(super) fn push(&mut self, output: &[u8]) {
        self.incoming.extend_from_slice(output);
    }

    pub(super) fn undrawn(&self) -> usize {
        self.incoming.len() + self.backlog
    }

    pub(super) fn view(&self) -> &View {
        &self.view
    }

    /// Returns the new size. A zero keeps that dimension.
    pub(super) fn resize(&mut self, rows: u16, cols: u16) -> Result<Size> {
        (self.size, self.resized) = (self.size.with(rows, cols)?, true);
        Ok(self.size)
    }

    fn is_current(&self) -> bool {
        self.undrawn() == 0 && !self.resized && self.slice.is_none()
    }

    /// Draws one slice, and returns the answers to the queries in it. With nothing to draw it never
    /// returns. Cancel-safe.
    pub(super) async fn draw(&mut self) -> Vec<u8> {
        if self.is_current() {
            return pending().await;
        }
        let slice = self.slice.get_or_insert_with(|| {
            let (output, size) = (mem::take(&mut self.incoming), self.size);
            self.backlog += output.len();
            self.resized = false;
            Box::pin(with_screen(Arc::clone(&self.screen), move |screen| {
                screen.resize(size);
                screen.draw(&output, TIME_SLICE)
            }))
        });
        let Drawn { answers, backlog, view } = slice.await.unwrap_or_default();
        (self.slice, self.backlog, self.view) = (None, backlog, view);
        self.lagging &= !self.is_current();
        answers
    }

    /// Draws everything, unless that takes long or already did last time. Returns the answers.
    pub(super) async fn catch_up(&mut self) -> Vec<u8> {
        let mut answers = Vec::new();
        if !self.lagging {
            let draw_all = async {
                while !self.is_current() {
                    answers.extend(self.draw().await);
                }
            };
            self.lagging = timeout(CATCH_UP_TIMEOUT, draw_all).await.is_err();
        }
        answers
    }

    /// What the screen shows. If it is behind the output, a last line says so.
    pub(super) async fn text(&mut self) -> String {
        let text = with_screen(Arc::clone(&self.screen), |screen| screen.text()).await;
        let text = text.unwrap_or_default();
        match self.undrawn() {
            0 => text,
            bytes => format!(
                "{text}[this screen is out of date: up to {bytes} later bytes are slow to draw; \
                 read the output for them]\n"
            ),
        }
    }
}

async fn with_screen<T: Send + 'static>(
    screen: Arc<Mutex<Screen>>,
    work: impl FnOnce(&mut Screen) -> T + Send + 'static,
) -> Option<T> {
    blocking::run(move || work(&mut screen.lock().unwrap_or_else(PoisonError::into_inner))).await
}
