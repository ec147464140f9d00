//! The one integration binary. Every test runs against a real PostgreSQL, and a sandbox over HTTP.

mod accounts;
mod aws_emr;
mod bad_input;
mod byteplus_emr;
mod command_line;
mod every_field;
mod every_kind;
mod every_route;
mod examples;
mod flexibleengine_cce;
mod gcp_dataproc;
mod generated;
mod harness;
mod jobs;
mod pages;
mod processes;
mod recovery;
mod rest;
mod secrets;
mod spot_mrscaler;
