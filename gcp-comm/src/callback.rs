//! A user's async closure, in a form that can be stored and cloned.

use std::fmt;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};

use crate::Result;

pub(crate) struct Callback<In, Out>(
    Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out>> + Send + Sync>,
);

impl<In, Out> Callback<In, Out> {
    pub(crate) fn new<F>(closure: impl Fn(In) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Out>> + Send + 'static,
    {
        Self(Arc::new(move |input| closure(input).boxed()))
    }

    pub(crate) fn call(&self, input: In) -> BoxFuture<'static, Result<Out>> {
        self.0(input)
    }
}

impl<In, Out> Clone for Callback<In, Out> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<In, Out> fmt::Debug for Callback<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
