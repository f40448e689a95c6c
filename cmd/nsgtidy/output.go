package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// output holds the flags that say where a report goes, and in which form.
type output struct {
	format report.Format
	files  []string
	full   bool
	// baseline is the path from --baseline. It is the only input that a JSON report may overwrite.
	baseline string
}

func (o *output) formatFlag(formats ...report.Format) []*option {
	usage := "write the report as `FORMAT`: " + strings.Join(asStrings(formats), ", ")
	return []*option{choiceFlag(aboutOutput, "output o", &o.format, usage, asStrings(formats)...)}
}

func (o *output) flags() []*option {
	return append(o.formatFlag(report.Formats()...), listFlag(aboutOutput, "report", &o.files,
		"also write the report to `FILE`, in the format of its extension: "+strings.Join(report.Endings(), ", ")))
}

func (o *output) fullFlag() *option {
	return switchFlag(aboutOutput, "full", &o.full, "in text, show every NSG, rule, value and finding")
}

func (o *output) isText() bool { return o.format == report.Text }

func (o *output) isBaseline(path string) bool { return isAmong(path, []string{o.baseline}) }

// typedInputs returns the input paths from the command line, which no output may overwrite.
func typedInputs(r migrate.Request) []string {
	return slices.Concat(r.NSGs.From, r.Sources.Terraform, r.Sources.VarFiles, r.Sources.BackendConfig,
		[]string{r.Sources.Config, r.Decisions}, r.Evidence.FlowLogs, r.Evidence.ActivityLogs)
}

// check returns an error if a --report file has an unknown extension, or would overwrite Terraform code or an input.
func (o *output) check(inputs ...string) error {
	for _, path := range o.files {
		format := report.FormatOf(path)
		if format == "" {
			return errorWithHint("--report "+path+" has no known file extension",
				"end it in one of "+strings.Join(report.Endings(), ", "))
		}
		isTerraform := strings.HasSuffix(path, ".tf.json") || strings.HasSuffix(path, ".tfvars.json")
		if isTerraform || isAmong(path, inputs) || o.isBaseline(path) && format != report.JSON {
			return wouldOverwrite("--report", path)
		}
	}
	return nil
}

// checkTrees is like [output.check], but also protects every file under an input that is a folder.
func (o *output) checkTrees(inputs []string) error {
	if len(o.files) == 0 {
		return nil
	}
	var files []string
	for _, input := range inputs {
		if input == "" { // an unset flag; it must not be read as the working folder
			continue
		}
		_ = filepath.WalkDir(paths.Real(input), func(path string, _ fs.DirEntry, _ error) error {
			files = append(files, path)
			return nil
		})
	}
	return o.check(files...)
}

// isAmong reports whether one of the other paths names the same file. An empty path names no file.
func isAmong(path string, others []string) bool {
	isSame := func(other string) bool { return other != "" && paths.SameFile(path, other) }
	return path != "" && slices.ContainsFunc(others, isSame)
}

func wouldOverwrite(flag, path string) error {
	return errorWithHint(flag+" would overwrite "+path+", which this run needs for something else",
		"choose another name")
}

// newReport returns the report of a result. It fails if a --report file would overwrite a file that the run read.
func (o *output) newReport(result *migrate.Result) (*report.Report, error) {
	r := report.New(result, version())
	r.Full = o.full
	r.Root = paths.RepositoryRoot(".")
	isHTML := func(path string) bool { return report.FormatOf(path) == report.HTML }
	if (o.format == report.HTML || slices.ContainsFunc(o.files, isHTML)) && result.Command != "restore" {
		reach := make([]migrate.Reach, len(r.Groups))
		parallel.For(len(reach), runtime.GOMAXPROCS(0), func(i int) { reach[i] = r.Groups[i].Reach() })
		r.Reach = make(map[nsg.ID]migrate.Reach, len(reach))
		for i, g := range r.Groups {
			r.Reach[g.ID] = reach[i]
		}
	}
	return r, o.checkTrees(result.Inputs)
}

// writeReport writes a whole report to stdout and to the --report files.
func (a *app) writeReport(r report.Reportable) error {
	return cmp.Or(report.Write(a.stdout, r, a.output.format, a.stdout.style), a.output.writeFiles(r))
}

func (o *output) writeFiles(r report.Reportable) error {
	var errs []error
	for _, path := range o.files {
		write := overwrite
		if o.isBaseline(path) {
			write = textfile.Replace // a failure must leave the old baseline
		}
		content := func(w io.Writer) error { return report.Write(w, r, report.FormatOf(path), report.Style{}) }
		if err := write(path, content); err != nil {
			const hint = "name a file in a folder that can be written"
			errs = append(errs, errorWithHint("cannot write the report: "+err.Error(), hint))
		}
	}
	return errors.Join(errs...)
}

// overwrite writes in place, which also works for a pipe or a mounted file.
func overwrite(path string, content func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	return errors.Join(content(w), w.Flush(), f.Close())
}

// reportFailures repeats a report's failures on stderr, so that a CI log has them even if stdout is redirected.
// It returns exitError if there are any.
func (a *app) reportFailures(r *report.Report, shownAsText bool) error {
	failures := errors.Join(r.Failures()...)
	if failures == nil {
		return nil
	}
	if !shownAsText || !a.stdout.sameAs(a.stderr) {
		report.WriteError(a.stderr, a.stderr.style, failures)
	}
	return exitError
}
