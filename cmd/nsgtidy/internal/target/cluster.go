package target

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	clusterStateName = "constellation-state.yaml"
	clusterConfName  = "constellation-conf.yaml"
	clusterTerraform = "constellation-terraform"
)

// clusterFolder is what a Constellation folder says about its group. The files
// hold secrets too, so nothing else is decoded and no error quotes them.
type clusterFolder struct {
	group  nsg.ID
	tenant string
	debug  bool
}

func readClusterFolder(dir string) (clusterFolder, error) {
	var state struct {
		Infrastructure struct {
			// UID stays as written where YAML would see a number, as in 12345e67.
			UID   string `yaml:"uid"`
			Azure struct {
				Subscription  string `yaml:"subscriptionID"`
				ResourceGroup string `yaml:"resourceGroup"`
				Group         string `yaml:"networkSecurityGroupName"`
			} `yaml:"azure"`
		} `yaml:"infrastructure"`
	}
	var conf struct {
		Name     string `yaml:"name"`
		Debug    bool   `yaml:"debugCluster"`
		Provider struct {
			Azure struct {
				Subscription  string `yaml:"subscription"`
				Tenant        string `yaml:"tenant"`
				ResourceGroup string `yaml:"resourceGroup"`
			} `yaml:"azure"`
		} `yaml:"provider"`
	}
	statePath, confPath := filepath.Join(dir, clusterStateName), filepath.Join(dir, clusterConfName)
	if err := cmp.Or(readClusterFile(statePath, &state), readClusterFile(confPath, &conf)); err != nil {
		return clusterFolder{}, err
	}
	live, wanted := state.Infrastructure.Azure, conf.Provider.Azure
	id := nsg.ID{
		Subscription:  cmp.Or(live.Subscription, wanted.Subscription),
		ResourceGroup: cmp.Or(live.ResourceGroup, wanted.ResourceGroup),
		Name:          live.Group,
	}
	if id.Name == "" && conf.Name != "" && state.Infrastructure.UID != "" {
		id.Name = conf.Name + "-" + state.Infrastructure.UID
	}
	if id.Name == "" || id.ResourceGroup == "" {
		return clusterFolder{}, &nsg.Error{
			Message: statePath + " does not describe a cluster that was created on Azure",
			Hint:    clusterHint,
		}
	}
	return clusterFolder{id, wanted.Tenant, conf.Debug}, nil
}

const clusterHint = "use the folder in which the cluster was created, or name it with --cluster NAME --cluster-id UID"

var yamlLine = regexp.MustCompile(`line \d+`)

func readClusterFile(path string, v any) error {
	text, err := textfile.ReadFile(path, maxYAML)
	if errors.Is(err, fs.ErrNotExist) {
		return &nsg.Error{Message: path + " does not exist", Hint: clusterHint, Err: err}
	} else if err != nil {
		return &nsg.Error{Message: err.Error(), Hint: clusterHint, Err: err}
	}
	if err := yaml.Unmarshal(text, v); err != nil {
		where := cmp.Or(yamlLine.FindString(err.Error()), "unreadable")
		return &nsg.Error{
			Message: path + " is not Constellation's YAML (" + where + ")",
			Hint:    "repair the file, or name the cluster with --cluster NAME --cluster-id UID",
		}
	}
	return nil
}

// fitsCluster reports whether g is the group that --cluster and --cluster-id mean.
func (f Flags) fitsCluster(g nsg.Group) bool {
	uid, tagged := g.Tag(migrate.ConstellationTag)
	switch {
	case f.Cluster == "":
		return tagged && strings.EqualFold(uid, f.ClusterID)
	case f.ClusterID == "":
		return tagged && strings.EqualFold(g.ID.Name, f.Cluster+"-"+uid)
	}
	return strings.EqualFold(g.ID.Name, f.Cluster+"-"+f.ClusterID)
}

// pickCluster returns the one group of candidates, which come from where, that fits.
func (f Flags) pickCluster(candidates []nsg.Group, where string) (nsg.Group, error) {
	var fitting, clusters []string
	var picked nsg.Group
	for _, g := range candidates {
		label := g.ID.Name + " in " + g.ID.ResourceGroup
		if f.fitsCluster(g) {
			picked, fitting = g, append(fitting, label)
		} else if _, tagged := g.Tag(migrate.ConstellationTag); tagged {
			clusters = append(clusters, label)
		}
	}
	switch {
	case len(fitting) == 1:
		return picked, nil
	case len(fitting) > 1:
		return nsg.Group{}, &nsg.Error{
			Message: fmt.Sprintf("%d groups fit %s: %s", len(fitting), f.clusterName(), strings.Join(fitting, ", ")),
			Hint:    "pick one with --cluster NAME --cluster-id UID -g RESOURCE_GROUP",
		}
	}
	hint := "check the name, the id and the subscription"
	if f.Cluster == "" || f.ClusterID == "" {
		hint += "; a group without the tag " + migrate.ConstellationTag + " needs both --cluster and --cluster-id"
	}
	if len(clusters) > 0 {
		hint += "; the clusters there are " + strings.Join(clusters[:min(len(clusters), 10)], ", ")
	}
	return nsg.Group{}, &nsg.Error{Message: "no group in " + where + " fits " + f.clusterName(), Hint: hint}
}

func (f Flags) clusterName() string {
	switch {
	case f.Cluster == "":
		return "the cluster id " + f.ClusterID
	case f.ClusterID == "":
		return "the cluster " + f.Cluster
	}
	return "the cluster " + f.Cluster + "-" + f.ClusterID
}
