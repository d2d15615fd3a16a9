#!/usr/bin/env bash
# ctcasr under Slurm. Its arguments are train's, among which out= must be on a shared disk.
#SBATCH --job-name=ctcasr
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300

out_of_time=
# Before the time limit, ask the processes to save. Unlike a signal to srun, scancel's reaches them.
trap 'out_of_time=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
# On pre-emption they have the signal already, and this shell only has to outlast them.
trap : TERM

leader=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
gpus=${SLURM_GPUS_ON_NODE:-1}
# In some releases since 22.05, srun does not inherit --cpus-per-task, and would give one core.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    torchrun --nnodes="$SLURM_NNODES" --nproc-per-node="$gpus" --rdzv-backend=c10d \
    --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="$leader:$((20000 + SLURM_JOB_ID % 10000))" \
    -m ctcasr.train "$@" &
job=$!

while kill -0 "$job" 2>/dev/null; do
    wait "$job" # which a signal cuts short
done
wait "$job"
status=$?
if [ -n "$out_of_time" ] && [ "$status" != 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
