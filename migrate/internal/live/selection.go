package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Selection says which NSGs a run is about. If it names none, the Terraform sources choose them.
type Selection struct {
	// Cluster and ClusterID name a Constellation cluster, and ClusterDir is the folder that created one.
	Cluster    string
	ClusterID  string
	ClusterDir string
	// Name is the name of one NSG in ResourceGroup.
	Name string
	// IDs are resource ids of NSGs, and AKS is the resource id of an AKS cluster.
	IDs []string
	AKS string
	// All selects every NSG in the scope that the next fields set. Graph finds them with Azure Resource Graph.
	All   bool
	Graph bool

	// ResourceGroup, Subscriptions and ManagementGroups limit where NSGs are looked for.
	ResourceGroup    string
	Subscriptions    []string
	ManagementGroups []string

	// From holds export files to read in place of Azure, or "-" for standard input.
	From []string
}

// choosingFlags returns the flags that are set, among those that select NSGs on their own.
func (s Selection) choosingFlags() []string {
	var given []string
	add := func(flag string, isSet bool) {
		if isSet {
			given = append(given, flag)
		}
	}
	add("--cluster", s.Cluster != "")
	add("--cluster-id", s.ClusterID != "" && s.Cluster == "")
	add("--cluster-dir", s.ClusterDir != "")
	add("--nsg-name", s.Name != "")
	add("--ids", len(s.IDs) > 0)
	add("--aks", s.AKS != "")
	add("--all", s.All)
	return given
}

// ChoosesNSGs reports whether the selection identifies NSGs by itself, without any Terraform source.
func (s Selection) ChoosesNSGs() bool { return len(s.choosingFlags()) > 0 || len(s.From) > 0 }

// NamesNSGs reports whether the selection picks certain NSGs, and not all of those in a scope or an export.
func (s Selection) NamesNSGs() bool { return len(s.choosingFlags()) > 0 && !s.All }

// NamesCluster reports whether the selection has a Constellation cluster's name or id.
func (s Selection) NamesCluster() bool { return s.Cluster != "" || s.ClusterID != "" }

// Conflict is the error for two flags that cannot be used together.
func Conflict(flag, other, hint string) error {
	return &nsg.Error{Message: flag + " and " + other + " contradict each other", Hint: hint}
}

// Needs is the error for a flag that works only together with another flag.
func Needs(flag, other string) error {
	return &nsg.Error{Message: flag + " needs " + other, Hint: "add " + other}
}

// Check refuses fields that contradict each other. It opens nothing.
func (s Selection) Check() error {
	choosing := s.choosingFlags()
	switch {
	case len(choosing) > 1:
		return Conflict(choosing[0], choosing[1], "choose the NSGs in one way")
	case s.Name != "" && s.ResourceGroup == "" && len(s.From) == 0:
		return Needs("--nsg-name", "--resource-group")
	case s.Graph && !s.All:
		return Needs("--graph", "--all")
	case len(s.ManagementGroups) > 0 && !s.Graph:
		return Needs("--management-group", "--all --graph")
	case len(s.From) > 0 && s.Graph:
		return Conflict("--from", "--graph", "read the NSGs from a file or from Azure")
	case len(s.From) > 0 && s.AKS != "":
		return Conflict("--from", "--aks", "an export does not say which NSGs are the cluster's; leave out one")
	case s.AKS != "" && s.ResourceGroup != "":
		return Conflict("--aks", "--resource-group", "the cluster's id already names its resource group")
	case len(s.Subscriptions) > 1 && len(choosing) > 0 && !s.All && len(s.IDs) == 0:
		return Conflict("a second --subscription", choosing[0], "give one subscription")
	}
	aksID := strings.Split(strings.Trim(s.AKS, "/"), "/")
	if len(aksID) > 1 && !s.hasSubscription(aksID[1]) {
		return Conflict("--subscription", "--aks", "the cluster's id is in subscription "+aksID[1])
	}
	for _, text := range s.IDs {
		id, parseErr := nsg.ParseID(text)
		if err := cmp.Or(parseErr, s.CheckScope(id, "--ids")); err != nil {
			return err
		}
	}
	return nil
}

// CheckWrite rejects --from and --all, which are only for commands that write nothing to Azure.
func (s Selection) CheckWrite() error {
	const hint = "name the NSGs with --ids, or use audit"
	switch {
	case len(s.From) > 0:
		return &nsg.Error{Message: "--from is not for clean, since an export may be out of date", Hint: hint}
	case s.All:
		return &nsg.Error{Message: "--all is not for clean, which deletes only from NSGs that you name", Hint: hint}
	}
	return nil
}

// CheckScope rejects an id that is outside the selected subscriptions or resource group. The origin argument
// says where the id came from, such as "--ids", for the error message.
func (s Selection) CheckScope(id nsg.ID, origin string) error {
	if !s.hasSubscription(id.Subscription) {
		return Conflict("--subscription", origin,
			fmt.Sprintf("%s is in subscription %s; leave out --subscription", id.Name, id.Subscription))
	}
	if s.ResourceGroup != "" && !strings.EqualFold(s.ResourceGroup, id.ResourceGroup) {
		return Conflict("--resource-group", origin,
			fmt.Sprintf("%s is in resource group %s; leave out --resource-group", id.Name, id.ResourceGroup))
	}
	return nil
}

func (s Selection) hasSubscription(subscription string) bool {
	isSame := func(given string) bool { return strings.EqualFold(given, subscription) }
	return len(s.Subscriptions) == 0 || subscription == "" || slices.ContainsFunc(s.Subscriptions, isSame)
}

func (s Selection) inScope(id nsg.ID) bool { return s.CheckScope(id, "") == nil }
