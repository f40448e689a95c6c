package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// formatFlag is -o. The first format is the default.
func formatFlag(value *report.Format, among ...report.Format) cli.Flag {
	*value = among[0]
	c := choice[report.Format]{value, among}
	return &cli.GenericFlag{
		Category: aboutOutput, Name: "output", Aliases: []string{"o"}, Value: c,
		Usage: "write the report as `FORMAT`: " + strings.Join(c.words(), ", "),
	}
}

// output holds the flags that say where a report goes.
type output struct {
	format report.Format
	files  []string
	// baseline is the one input that a report may replace, if that is JSON.
	baseline string
}

func (o *output) flags() []cli.Flag {
	return []cli.Flag{
		formatFlag(&o.format, report.Formats()...),
		listFlag(aboutOutput, "report", &o.files,
			"also write the report to `FILE`, in the format of its ending: "+strings.Join(report.Endings(), ", ")),
	}
}

// has reports whether stdout or a file gets the format.
func (o *output) has(format report.Format) bool {
	hasEnding := func(path string) bool { return report.FormatOf(path) == format }
	return o.format == format || slices.ContainsFunc(o.files, hasEnding)
}

// check refuses a file of no known format, and one that would replace any of others.
func (o *output) check(others ...string) error {
	for _, path := range o.files {
		if report.FormatOf(path) == "" {
			return &nsg.Error{
				Message: "--report " + path + " has no known file extension",
				Hint:    "end it in one of " + strings.Join(report.Endings(), ", "),
			}
		}
		isTerraform := strings.HasSuffix(path, ".tf.json") || strings.HasSuffix(path, ".tfvars.json")
		if isTerraform || o.isBaseline(path) && report.FormatOf(path) != report.JSON {
			return wouldOverwrite("--report", path)
		}
		if err := checkApart("--report", path, others); err != nil {
			return err
		}
	}
	return nil
}

// checkInputs is check for what a run turns out to read. A folder stands for the files under it.
func (o *output) checkInputs(inputs ...string) error {
	if len(o.files) == 0 {
		return nil
	}
	var files []string
	for _, input := range inputs {
		_ = filepath.WalkDir(paths.Real(input), func(path string, _ fs.DirEntry, _ error) error {
			files = append(files, path)
			return nil
		})
	}
	return o.check(files...)
}

func (o *output) isBaseline(path string) bool {
	return o.baseline != "" && paths.SameFile(path, o.baseline)
}

func checkApart(flag, path string, others []string) error {
	if slices.ContainsFunc(others, func(other string) bool { return other != "" && paths.SameFile(path, other) }) {
		return wouldOverwrite(flag, path)
	}
	return nil
}

func wouldOverwrite(flag, path string) error {
	return &nsg.Error{
		Message: flag + " would overwrite " + path + ", which this run needs for something else",
		Hint:    "choose another name",
	}
}

// write writes a whole report to stdout and to the files.
func (o *output) write(stdout *stream, r report.Result) error {
	return cmp.Or(report.Write(stdout, r, o.format, stdout.style), o.writeFiles(r))
}

func (o *output) writeFiles(r report.Result) error {
	var errs []error
	for _, path := range o.files {
		write := overwrite
		if o.isBaseline(path) {
			write = textfile.Replace // a failure must leave the old baseline
		}
		content := func(w io.Writer) error { return report.Write(w, r, report.FormatOf(path), report.Style{}) }
		if err := write(path, content); err != nil {
			errs = append(errs, &nsg.Error{
				Message: "cannot write the report: " + err.Error(),
				Hint:    "name a file in a folder that can be written", Err: err,
			})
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
