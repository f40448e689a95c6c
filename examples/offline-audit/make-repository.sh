#!/bin/sh
# Copies this example into a new Git repository with two commits, and prints its path.
# The first commit has main.tf.before as infra/main.tf.
set -eu
example=$(cd "$(dirname "$0")" && pwd)
cd "${1:-$(mktemp -d)}"
cp -R "$example/." .

# With a fixed author and date, and none of your settings, the hashes are those in the sample reports.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
commit() {
	git add infra/main.tf
	GIT_AUTHOR_DATE="$1T12:00:00Z" GIT_COMMITTER_DATE="$1T12:00:00Z" \
		git -c user.name=Example -c user.email=shop@example.com commit --quiet --message "$2"
}
git init --quiet --initial-branch=main
mv infra/main.tf main.tf.today
cp main.tf.before infra/main.tf
commit 2025-03-03 'Add the web NSG'
mv main.tf.today infra/main.tf
commit 2025-11-04 'Make the rules standalone'
pwd
