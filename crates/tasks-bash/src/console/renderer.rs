//! Keeping the model of a terminal up to date, off the runtime.
//!
//! The program decides what drawing costs: a few bytes can blank a thousand rows. So the screen is
//! drawn on a blocking thread, which hands back the little that input and questions need.

use std::{
    future::pending,
    mem,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
};

use tasks_core::Layout;
use tasks_os::blocking;
use tasks_terminal::{Modes, Terminal};

use crate::question::Prompt;

/// What input and questions need to know of the screen. It is small, whatever the screen's size.
#[derive(Default)]
pub(super) struct View {
    pub(super) prompt: Prompt,
    pub(super) modes: Modes,
}

/// Work that ends with the new view, and the answers to the queries that were drawn.
type Drawing = Pin<Box<dyn Future<Output = Option<(View, Vec<u8>)>> + Send>>;

pub(super) struct Renderer {
    terminal: Arc<Mutex<Terminal>>,
    /// Output that the terminal has not been given yet.
    incoming: Vec<u8>,
    /// How many bytes are being drawn, and that work.
    drawing: Option<(usize, Drawing)>,
    view: View,
}

impl Renderer {
    pub(super) fn new(layout: Layout) -> Self {
        let terminal = Arc::new(Mutex::new(Terminal::new(layout, 0)));
        Self { terminal, incoming: Vec::new(), drawing: None, view: View::default() }
    }

    pub(super) fn push(&mut self, output: &[u8]) {
        self.incoming.extend_from_slice(output);
    }

    pub(super) fn undrawn(&self) -> usize {
        self.incoming.len() + self.drawing.as_ref().map_or(0, |(bytes, _)| *bytes)
    }

    pub(super) fn view(&self) -> &View {
        &self.view
    }

    /// Draws the output that waits, and returns the answers to the queries in it. With nothing to
    /// draw it never returns. Cancel-safe.
    pub(super) async fn draw(&mut self) -> Vec<u8> {
        if self.undrawn() == 0 {
            return pending().await;
        }
        let (_, work) = self.drawing.get_or_insert_with(|| {
            let output = mem::take(&mut self.incoming);
            let bytes = output.len();
            let work = with(Arc::clone(&self.terminal), move |terminal| {
                terminal.feed(&output, &mut drop);
                (
                    View { prompt: Prompt::on(terminal), modes: terminal.modes() },
                    terminal.take_answers(),
                )
            });
            (bytes, Box::pin(work))
        });
        let (view, answers) = work.await.unwrap_or_default();
        (self.drawing, self.view) = (None, view);
        answers
    }

    /// Returns the new layout. A zero keeps that dimension.
    pub(super) async fn resize(&mut self, rows: u16, cols: u16) -> Option<Layout> {
        let resize = move |terminal: &mut Terminal| {
            terminal.set_layout(terminal.layout().resized(rows, cols));
            terminal.layout()
        };
        with(Arc::clone(&self.terminal), resize).await
    }

    /// One line for each row, down to the last that shows anything.
    pub(super) async fn text(&mut self) -> String {
        let text = |terminal: &mut Terminal| {
            let rows: Vec<_> = terminal.rows().collect();
            let used = rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
            rows[..used].iter().flat_map(|row| [row, "\n"]).collect()
        };
        with(Arc::clone(&self.terminal), text).await.unwrap_or_default()
    }
}

async fn with<T: Send + 'static>(
    terminal: Arc<Mutex<Terminal>>,
    work: impl FnOnce(&mut Terminal) -> T + Send + 'static,
) -> Option<T> {
    blocking::run(move || work(&mut terminal.lock().unwrap_or_else(PoisonError::into_inner))).await
}
