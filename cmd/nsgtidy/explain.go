package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type explainFlags struct {
	request migrate.ExplainRequest
	port    string
	format  report.Format
	azure   connection
}

const explainHelp = `Follows one flow through each chosen NSG. Where the answer depends on something that the NSG
does not show, such as what a service tag holds, it lists each rule that may decide, and when. It never writes to Azure.

A public address is taken to be in Internet and outside the virtual network.

Examples:
  nsgtidy explain --terraform infra --port 6443 --source 203.0.113.7
  nsgtidy explain --from nsgs.json --port 22 --source VirtualNetwork
  nsgtidy explain --all --direction outbound --port 25 --destination Internet`

func (a *app) explainCommand() *cli.Command {
	var f explainFlags
	return &cli.Command{
		Name:        "explain",
		Usage:       "say which rule decides one flow, today and after clean",
		Description: explainHelp,
		Flags: slices.Concat(f.flowFlags(), readFlags(&f.request.Request), usageFlags(&f.request.Evidence),
			[]cli.Flag{formatFlag(&f.format, report.Text, report.JSON)}, f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.explain(ctx, &f) }),
	}
}

func (f *explainFlags) flowFlags() []cli.Flag {
	const aboutFlow = "The flow"
	q := &f.request.Question
	return []cli.Flag{
		textFlag(aboutFlow, "port", &f.port, "the destination `PORT`, for tcp and udp"),
		textFlag(aboutFlow, "source", &q.Source, "the source `ADDRESS`, prefix or service tag"),
		textFlag(aboutFlow, "destination", &q.Destination, "the destination `ADDRESS`, prefix or service tag; "+
			"by default, a machine in the virtual network"),
		&cli.GenericFlag{
			Category: aboutFlow, Name: "protocol", Usage: "the `PROTOCOL`: tcp (default), udp, icmp, esp or ah",
			Value: choice[nsg.Protocol]{&q.Protocol, []nsg.Protocol{"tcp", "udp", "icmp", "esp", "ah"}},
		},
		&cli.GenericFlag{
			Category: aboutFlow, Name: "direction", Usage: "the `DIRECTION`: inbound (default) or outbound",
			Value: choice[nsg.Direction]{&q.Direction, []nsg.Direction{"inbound", "outbound"}},
		},
	}
}

func (a *app) explain(ctx context.Context, f *explainFlags) error {
	if f.port != "" {
		port, err := strconv.ParseUint(f.port, 10, 16)
		if err != nil || port == 0 {
			return &nsg.Error{
				Message: fmt.Sprintf("--port %q is not a port", f.port),
				Hint:    "give one number from 1 to 65535",
			}
		}
		f.request.Question.Port = uint16(port)
	}
	f.request.Environment = a.environment(f.azure)
	result, err := migrate.ExplainFlow(ctx, f.request)
	if err != nil {
		return err
	}
	if err := report.WriteExplanations(a.stdout, f.format, a.stdout.style, version(), result.Explanations); err != nil {
		return err
	}
	return a.reportFailures(report.New(result, version()), false)
}
