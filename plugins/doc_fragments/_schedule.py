# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: documents the options of a schedule, and those of a job that mean something else on one."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  schedule:
    description:
      - Five fields, for minute, hour, day of the month, month and day of the week, at most 1,000 characters.
      - Or V(@yearly), V(@monthly), V(@weekly), V(@daily), V(@hourly), or a period such as V(@every 1h30m).
      - Required unless O(state=absent).
    type: str
  time_zone:
    description:
      - The IANA zone of the schedule, such as V(Europe/Berlin). The zone of your own machine never applies.
      - Unless set it is UTC on the native backend, and the operator's own zone, normally UTC, on the other.
    type: str
  concurrency_policy:
    description:
      - What a tick does while a run is in progress.
      - V(Allow), unless set, starts another. V(Forbid) waits for its end. V(Replace) deletes it and starts another.
    type: str
  history_limit:
    description:
      - How many finished runs are kept, 10 unless set. The oldest are deleted, with their pods and logs.
      - The native backend keeps this many that succeeded and this many that failed. The operator counts them together.
    type: int
  end_time:
    description:
      - No run starts at or after this ISO 8601 time. A run in progress goes on, and the history stays.
      - Without an offset it is in O(time_zone). A date alone means the start of that day.
    type: str
  starting_deadline_seconds:
    description: Skips a run that could not start within this many seconds of its tick, at least 10. Native only.
    type: int
  state:
    description:
      - V(present) unless set. V(suspended) starts no new runs; a run in progress goes on.
      - V(absent) needs only the name. It stops the runs in progress, deletes the history, and waits for the pods to go.
    type: str
    choices: [present, suspended, absent]
  labels:
    description: Labels of the cron, and of later runs and their pods.
    type: dict
  annotations:
    description: Annotations of the cron, and of later runs and their pods.
    type: dict
  run_key:
    description: Any value, recorded with later runs. A cron trains at every tick, whether or not it has changed.
    type: raw
  replace:
    description:
      - A cron is edited in place whatever this says.
      - With O(concurrency_policy=Replace), a change that makes a missed tick due would stop the run in progress. Only
        V(always) allows such a change.
    type: str
    choices: [never, finished, always]
    default: finished
  rerun:
    description: Does not apply to a cron, and gives a warning.
    type: str
    choices: [never, failed, resume, always]
    default: never
  ttl_seconds_after_finished:
    description: Deletes each run this long after it ends, even within O(history_limit). With C(output), only its pods.
    type: int
  wait:
    description:
      - Whether to wait for the newest run in progress, or else for the next run, and return it as RV(run).
      - A suspended or ended cron with no run in progress returns at once.
    type: bool
    default: false
"""
