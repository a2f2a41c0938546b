---
bugfixes:
  - Under ansible-runner 2.4.1 or older, as in AWX 24.6.1, a task that waits no longer hangs at the first line of a
    pod's log with ansible-core 2.18 or older. Later releases of ansible-core no longer warn of "errantly sent data".
