#!/bin/bash
# Written by `berth submit`. `berth run` starts the command, and logs any fault of the node.
#SBATCH --job-name=old
#SBATCH --time=10
#SBATCH --nodes=1
#SBATCH --gres=gpu:1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

berth=/pretend/bin/berth
[ -x "$berth" ] || berth=/pretend/home/.local/state/berth/executables/0295d5f7/berth
# The program gets USR1 at least 120 s before the time limit. When it ends, or after 120 s, the job is
# queued again, at most 5 times.
export BERTH_WARN_SIGNAL=USR1
berth_job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
berth_timer= berth_status=0
berth_requeue() {
    [[ $(scontrol show job "$berth_job") == *JobState=RUNNING* ]] || return 0
    if ((${SLURM_RESTART_COUNT:-0} < 5)); then
        echo "berth: queueing the job again, $((${SLURM_RESTART_COUNT:-0} + 1)) of 5" >&2
        scontrol requeue Incomplete "$berth_job" && return
    fi
    echo "berth: the job is out of time, and is not queued again" >&2
}
berth_warn() {
    [[ -z $berth_timer ]] || return 0
    echo "berth: the time limit is near; sending USR1 to the program" >&2
    kill -URG "$berth_program" || true  # `berth run` turns URG into USR1
    scancel --signal=URG "$berth_job" || true
    { sleep 120 && berth_requeue; } &
    berth_timer=$!
}
(
    trap - INT QUIT
    exec "$berth" run --precision=double --stats -- printenv BERTH_PRECISION CUDA_VISIBLE_DEVICES
) <&0 &
berth_program=$!
trap berth_warn USR1
trap : TERM
while kill -0 "$berth_program" 2>/dev/null; do wait "$berth_program" || true; done
wait "$berth_program" || berth_status=$?
[[ -n $berth_timer ]] || exit "$berth_status"
kill "$berth_timer" 2>/dev/null || true
berth_requeue
exit 124
