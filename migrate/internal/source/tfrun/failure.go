package tfrun

import (
	"fmt"
	"regexp"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// noWorkspaces is what the tools say of a backend that has only one state.
const noWorkspaces = "workspaces not supported"

// causes are told by what a tool writes to stderr. The first that fits counts.
var causes = []struct{ pattern, cause string }{
	{`detected no outputs`, "a unit that it depends on has not been applied"},
	{`error running hook|running \w+_hooks`, "one of its hooks failed"},
	{
		`plan files cannot be transferred|plan file was created by`,
		"another program or version made the plan; choose it with --terraform-bin",
	},
	{`flag provided but not defined`, "a TF_CLI_ARGS variable holds a flag that this command does not take"},
	{
		`unsupported (terraform|opentofu) core version`,
		"required_version rules this program out; choose another with --terraform-bin",
	},
	{`input from user for variable|no value for required variable`, "a variable has no value; set TF_VAR_NAME for it"},
	{`(terraform|tofu) login`, "the backend needs a token, from `login` or TF_TOKEN_HOST"},
	{noWorkspaces, "a workspace is selected, and this backend has none"},
	{
		`initialization required|(terraform|tofu) init|plugin schemas|plugins are not installed`,
		"the folder needs `init`",
	},
	{`decrypt|encrypt`, "the state's encryption key is missing or wrong"},
	{`\b40[13]\b|unauthorized|forbidden|authoriz|requires auth|az login`, "the backend refused the sign-in"},
	{`no such host|connection refused|timeout`, "the backend cannot be reached"},
}

// toolFailure explains a failure in our own words, since the tool's may quote
// the state or the backend's credentials.
func toolFailure(command, dir string, exit error, stderr []byte) error {
	e := &nsg.Error{
		Message: fmt.Sprintf("%s failed in %s (%v)", command, dir, exit),
		Hint:    "run it there to see its message, which is not repeated here since it may hold secrets",
	}
	for _, known := range causes {
		if regexp.MustCompile(`(?i)` + known.pattern).Match(stderr) {
			e.Message += ": it seems that " + known.cause
			break
		}
	}
	return e
}
