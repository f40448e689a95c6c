package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const explainHelp = `Follows one flow through each chosen NSG. Where the answer depends on something that the NSG
does not show, such as what a service tag holds, it lists each rule that may decide, and when. It never writes to Azure.

A public address is taken to be in Internet and outside the virtual network.

Examples:
  nsgtidy explain --terraform infra --port 6443 --source 203.0.113.7
  nsgtidy explain --from nsgs.json --port 22 --source VirtualNetwork
  nsgtidy explain --all --direction outbound --port 25 --destination Internet`

func (a *app) explainCommand() *cli.Command {
	var request migrate.ExplainRequest
	q := &request.Question
	flow := []*option{
		numberFlag(aboutFlow, "port", &q.Port, "the destination `PORT`, for tcp and udp",
			"give one number from 1 to 65535"),
		textFlag(aboutFlow, "source", &q.Source, "the source `ADDRESS`, prefix or service tag"),
		textFlag(aboutFlow, "destination", &q.Destination,
			"the destination `ADDRESS`, prefix or service tag; by default, a machine in the virtual network"),
		choiceFlag(aboutFlow, "protocol", &q.Protocol, "the `PROTOCOL`: tcp (default), udp, icmp, esp or ah",
			"tcp", "udp", "icmp", "esp", "ah"),
		choiceFlag(aboutFlow, "direction", &q.Direction, "the `DIRECTION`: inbound (default) or outbound",
			"inbound", "outbound"),
	}
	return &cli.Command{
		Name:        "explain",
		Usage:       "say which rule decides one flow, today and after clean",
		Description: explainHelp,
		Flags: commandFlags(flow, readFlags(&request.Request), usageFlags(&request.Evidence),
			a.output.formatFlag(report.Text, report.JSON), a.connection.flags()),
		Action: a.underTimeout(func(ctx context.Context, _ *cli.Context) error {
			request.Environment = a.environment()
			result, err := migrate.ExplainFlow(ctx, request)
			if err != nil {
				return err
			}
			err = report.WriteExplanations(a.stdout, a.output.format, a.stdout.style, version(), result.Explanations)
			if err != nil {
				return err
			}
			return a.reportFailures(report.New(result, version()), false)
		}),
	}
}
