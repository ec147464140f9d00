//! The one integration binary. Every test runs against a real PostgreSQL, and a sandbox over HTTP.

mod accounts;
mod adoption;
mod aws_emr;
mod bad_input;
mod byteplus_emr;
mod command_line;
mod drift;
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
mod plans;
mod processes;
mod provisioning;
mod recovery;
mod replacement;
mod rest;
mod secrets;
mod spot_mrscaler;
