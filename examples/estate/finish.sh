#!/bin/sh
# Brings every NSG of a subscription under Terraform, and deletes the rules that are dead.
# Run it at the top of the repository. FLOW_LOGS is a folder of flow logs.
#
#   finish.sh ask     writes rules.csv, in which the owners fill in delete, keep or adopt
#   finish.sh apply   carries out their decisions
set -eu

case ${1-} in
ask)
	nsgtidy audit --all --terraform . --recursive --flow-logs "$FLOW_LOGS" --save-decisions rules.csv --fail-on none
	;;
apply)
	nsgtidy clean --terraform . --recursive --flow-logs "$FLOW_LOGS" --decisions rules.csv --yes
	nsgtidy migrate --terraform network --decisions rules.csv --write
	nsgtidy migrate --terraform shop --decisions rules.csv --write
	nsgtidy import --all --terraform . --recursive --into legacy --decisions rules.csv --write

	for root in network shop legacy; do
		terraform -chdir=$root init -input=false
		terraform -chdir=$root plan -input=false -out=imports.tfplan
		terraform -chdir=$root apply imports.tfplan
		rm -f $root/imports.tfplan $root/nsgtidy_imports.tf
	done

	nsgtidy audit --all --terraform . --recursive --decisions rules.csv
	;;
*)
	echo "usage: finish.sh ask|apply" >&2
	exit 1
	;;
esac
