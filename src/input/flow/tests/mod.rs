//! The table by itself, on captures that are built here.

mod capture;
mod disorder;
mod limits;
mod missed;
mod partition;
mod run;
mod sampling;
mod services;
mod tcp;
