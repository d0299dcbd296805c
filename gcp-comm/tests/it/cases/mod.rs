//! What must hold against any SSH server.

pub(crate) mod commands;
pub(crate) mod endings;
pub(crate) mod logins;
pub(crate) mod lost_links;
pub(crate) mod transfers;

/// Makes a test of each case, with the given attribute and a server of its own.
macro_rules! test_every_case {
    (#[$mark:meta] $start:expr) => {
        $crate::cases::test_every_case! { #[$mark] $start =>
            commands::exit_codes_and_signals_are_told_apart,
            commands::the_two_streams_stay_apart_and_stay_bytes,
            commands::arguments_and_variables_arrive_unchanged,
            commands::a_failed_run_quotes_the_end_of_stderr,
            commands::more_than_a_window_flows_in_and_out_at_once,
            commands::output_arrives_while_the_command_runs,
            commands::a_command_may_leave_its_input_unread,
            commands::broken_input_is_never_passed_off_as_complete,
            commands::a_slow_reader_holds_the_command_back,
            commands::endless_output_is_not_collected_without_end,
            commands::commands_run_side_by_side_and_free_their_channels,
            commands::dropping_a_run_kills_the_command,
            endings::a_timeout_ends_the_command_and_its_children,
            endings::a_timeout_holds_while_the_writer_is_stuck,
            endings::a_background_child_does_not_hold_the_command,
            endings::output_from_before_the_exit_outlasts_a_slow_writer,
            endings::the_read_write_timeout_ends_silence_but_not_quiet_work,
            endings::reconnecting_serves_the_next_call_and_repeats_nothing,
            endings::a_timeout_holds_while_reconnecting_asks_a_silent_guest,
            logins::each_kind_of_key_logs_in,
            logins::a_refusal_names_the_user_and_the_key,
            logins::only_a_pinned_host_key_passes,
            logins::a_known_hosts_file_decides,
            logins::a_callback_can_put_off_and_refuse,
            lost_links::a_command_whose_link_is_cut_has_no_exit_code,
            lost_links::an_upload_whose_link_is_cut_fails,
            lost_links::a_download_whose_link_is_cut_leaves_the_old_file,
            lost_links::a_quiet_command_outlasts_the_keep_alive_timeout,
            lost_links::nothing_starts_on_a_closed_connection,
            transfers::content_of_any_length_goes_there_and_back,
            transfers::files_keep_their_modes_and_odd_names,
            transfers::set_user_id_goes_up_on_request_but_never_comes_down,
            transfers::a_relative_path_starts_at_home,
            transfers::a_file_that_misstates_its_size_comes_down_whole,
            transfers::wrong_paths_are_named_and_spoil_nothing,
            transfers::a_broken_source_fails_the_upload_and_leaves_nothing_open,
        }
    };
    (#[$mark:meta] $start:expr => $($topic:ident::$case:ident,)*) => {$(
        #[$mark]
        #[tokio::test]
        async fn $case() {
            let server = $start.await;
            let case = $crate::cases::$topic::$case(&server);
            tokio::time::timeout($crate::support::LONG, case).await.expect("the case hangs");
        }
    )*};
}

pub(crate) use test_every_case;
