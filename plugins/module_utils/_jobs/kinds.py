# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every job kind, for the modules that work on all of them."""

from __future__ import annotations

from .cron.kind import CRON_TFJOB
from .etjob.kind import ETJOB
from .tfjob.kind import TFJOB

KINDS = {kind.name: kind for kind in (TFJOB, ETJOB, CRON_TFJOB)}
