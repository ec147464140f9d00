//! Forms as a browser sends them: twice, late, after Back, and by those who may not.

mod cluster_page;

mod clusters;
mod drafts;
mod every_form;
mod html;
mod offers;
mod settings;

pub use html::Form;

use crate::{harness::*, pages::Browser};

impl Browser {
    /// The form on the page at `path` that has a button with this label.
    pub async fn form(&self, path: &str, button: &str) -> Form {
        Form::with_button(&self.get(path).await, button)
    }

    /// Sends the form, and returns the answer as it is.
    pub async fn send(&self, form: &Form) -> Reply {
        self.post_exactly(&form.action, &form.fields).await
    }

    /// Sends the form, and returns the page that it leads to.
    pub async fn submit(&self, form: &Form) -> Reply {
        let answer = self.send(form).await;
        assert_eq!(answer.status, 303, "{}: {}", form.action, answer.gist());
        self.get(answer.header("location")).await
    }

    pub async fn press(&self, page: &Reply, button: &str) -> Reply {
        self.submit(&Form::with_button(page, button)).await
    }
}

/// The reason that a page gives for disabling a button.
#[track_caller]
fn why_disabled(page: &Reply, button: &str) -> String {
    let before =
        page.text.split(&format!("\">{button}</button><span aria-hidden")).next().filter(|it| *it != page.text);
    html::plain(
        before.unwrap_or_else(|| panic!("{button} is not disabled: {}", page.gist())).rsplit('"').next().unwrap(),
    )
}
