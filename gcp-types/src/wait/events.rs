use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// How many unread events are kept.
const CAPACITY: usize = 1024;

/// A task's progress, as a stream that ends when the task does.
///
/// The task never waits for its listener. Of more than 1,024 unread events the oldest are
/// dropped, and [`missed`](Self::missed) counts them.
#[derive(Debug)]
pub struct Events<E>(Shared<E>);

/// The task's end of an [`Events`]. The stream ends when the last clone is dropped.
#[derive(Debug)]
pub struct EventSender<E>(Arc<CloseOnDrop<E>>);

#[derive(Debug)]
struct CloseOnDrop<E>(Shared<E>);

#[derive(Debug)]
struct Shared<E>(Arc<Mutex<Queue<E>>>);

#[derive(Debug)]
struct Queue<E> {
    unread: VecDeque<E>,
    capacity: usize,
    missed: u64,
    is_closed: bool,
    listener: Option<Waker>,
}

/// A connected sender and stream.
pub fn events<E>() -> (EventSender<E>, Events<E>) {
    events_keeping(CAPACITY)
}

/// The same for a stream that merges many tasks, and so must keep more unread events.
pub fn events_keeping<E>(capacity: usize) -> (EventSender<E>, Events<E>) {
    let queue = Arc::new(Mutex::new(Queue {
        unread: VecDeque::new(),
        capacity,
        missed: 0,
        is_closed: false,
        listener: None,
    }));
    let sender = EventSender(Arc::new(CloseOnDrop(Shared(Arc::clone(&queue)))));
    (sender, Events(Shared(queue)))
}

impl<E> Shared<E> {
    fn lock(&self) -> MutexGuard<'_, Queue<E>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Queue<E>)) {
        let listener = {
            let mut queue = self.lock();
            change(&mut queue);
            queue.listener.take()
        };
        if let Some(listener) = listener {
            listener.wake();
        }
    }

    fn poll_next(&self, context: &Context<'_>) -> Poll<Option<E>> {
        let mut queue = self.lock();
        match queue.unread.pop_front() {
            None if !queue.is_closed => {
                queue.listener = Some(context.waker().clone());
                Poll::Pending
            }
            event => Poll::Ready(event),
        }
    }
}

impl<E> EventSender<E> {
    /// Queues an event without waiting.
    pub fn send(&self, event: E) {
        self.0.0.change(|queue| {
            if queue.unread.len() >= queue.capacity {
                queue.unread.pop_front();
                queue.missed += 1;
            }
            queue.unread.push_back(event);
        });
    }
}

impl<E> Clone for EventSender<E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<E> Drop for CloseOnDrop<E> {
    fn drop(&mut self) {
        self.0.change(|queue| queue.is_closed = true);
    }
}

impl<E> Events<E> {
    /// The next event, or `None` once the task has ended. Dropping the future loses no event.
    pub async fn next(&mut self) -> Option<E> {
        std::future::poll_fn(|context| self.0.poll_next(context)).await
    }

    /// How many events were dropped because they were not read in time.
    pub fn missed(&self) -> u64 {
        self.0.lock().missed
    }
}

impl<E> futures_core::Stream for Events<E> {
    type Item = E;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<E>> {
        self.0.poll_next(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slow_listener_gets_the_newest_events_and_a_count_of_the_rest() {
        let (sender, mut events) = events();
        (0..CAPACITY + 5).for_each(|number| sender.send(number));
        drop(sender);

        let mut read = Vec::new();
        while let Some(number) = events.next().await {
            read.push(number);
        }

        assert_eq!(read, (5..CAPACITY + 5).collect::<Vec<_>>());
        assert_eq!(events.missed(), 5);
    }

    #[tokio::test]
    async fn a_waiting_listener_wakes_for_an_event_and_for_the_end() {
        let (sender, mut events) = events();
        let listener = tokio::spawn(async move { (events.next().await, events.next().await) });

        tokio::task::yield_now().await;
        sender.clone().send("started");
        tokio::task::yield_now().await;
        drop(sender);

        assert_eq!(listener.await.unwrap(), (Some("started"), None));
    }
}
