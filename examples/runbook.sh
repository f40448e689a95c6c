#!/usr/bin/env bash
# Removes a Constellation cluster's legacy rules from a pipeline. It takes the
# place of a loop of "az network nsg rule delete" calls.
#
#   runbook.sh plan NAME UID [FLAG...]   the dry run; it changes nothing in Azure
#   (if that leaves a dry-run.html, someone reads it and approves)
#   runbook.sh apply [FLAG...]           deletes what was approved, and no more
#
# Flags that choose rules, such as --keep, go with plan. --atomic goes with apply.
#
# RECORD_DIR gets the plan, the reports and the backups. It must outlive the
# runner, as a mounted file share does. A backup is written there before the first
# delete, so it survives a runner that dies; an upload at the end would not.
#
# Exit codes: 0 done, or nothing to do. 3 a safety check refused and nothing was written.
# 1 an error; some rules may be gone, and it is safe to run the step again.
set -euo pipefail

record=${RECORD_DIR:?set it to a folder that outlives this runner}
mkdir -p "$record"
status=0

case ${1:-} in
plan)
	name=${2:?give the name of the cluster} uid=${3:?give the id of the cluster}
	# If this dry run fails, no earlier plan may be left to approve or apply.
	rm -f "$record/plan.json" "$record/dry-run.html" "$record/nothing-to-delete.html"
	nsgtidy clean --cluster "$name" --cluster-id "$uid" "${@:4}" --timeout 5m \
		--dry-run --detailed-exitcode --save-plan "$record/plan.json" --report "$record/dry-run.html" || status=$?
	case $status in
	0)
		mv "$record/dry-run.html" "$record/nothing-to-delete.html"
		done_message="There is nothing to delete, so nothing needs approval."
		;;
	2)
		status=0
		done_message="Have $record/dry-run.html approved, then run: $0 apply"
		;;
	esac
	failed_message="The dry run failed. Nothing was written to Azure."
	;;
apply)
	# A second try must not replace the record of what the first deleted.
	result=$record/result-$(date -u +%Y%m%dT%H%M%SZ)-$$
	nsgtidy clean --saved-plan "$record/plan.json" "${@:2}" --yes --timeout 20m --backup-dir "$record/backups" \
		--report "$result.html" --report "$result.json" || status=$?
	done_message="Done. The record is in $record."
	failed_message="The run failed. Run this step again. If it deleted rules, the report ends with the command that restores them."
	;;
*)
	echo "usage: $0 plan NAME UID [FLAG...] | apply [FLAG...]" >&2
	exit 1
	;;
esac

case $status in
0) echo "$done_message" ;;
3) echo "A safety check refused, and nothing was written. The report says what to do; then plan again." ;;
*) echo "$failed_message" ;;
esac >&2
exit "$status"
