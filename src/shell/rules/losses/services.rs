//! What destroys volumes, buckets, infrastructure and remote repositories. What holds no data is left out.

use super::conditions::{
    applies_destroy_plan, empties_volume, ends_at_alias, ends_at_remote, ends_at_url, has_operand,
    has_wildcard, is_whole_remote, kubernetes_storage, manifest_has_storage, names_storage,
};
use super::tool::{LossTool, cmdlet, decides, loses, tool};
use super::{http, remotes};
use crate::shell::out_of_reach::LossKind::{
    Bucket, Database, Infrastructure, RemoteBranch, RemoteRepository, Volume,
};

const COMPOSE_VOLUMES: &str = "the volumes of this Compose project";
const CONTAINER_VOLUMES: &str = "the unnamed volumes of the container {}";
const OBJECTS: &str = "the objects under {}";
const NOT_IN_SOURCE: &str = "the objects in the bucket that the source lacks";
const STACK: &str = "the infrastructure of this stack";
const MANAGED: &str = "the infrastructure that this configuration manages";

pub const TERRAFORMS: &str = "terraform tofu terragrunt tflocal";
pub const COMPOSE_VALUED: &str = "-f --file -p --project-name --profile --env-file \
    --project-directory -H --host -c --context -t --timeout --rmi";
pub const COMPOSE_ELSEWHERE: &str = "-p --project-name -H --host -c --context --url --connection";
pub const COMPOSE_SETTINGS: &str = "-f --file --env-file --project-directory";

#[rustfmt::skip]
pub static TOOLS: &[LossTool] = &[
    // Containers.
    tool("docker podman nerdctl finch", &[
        loses("volume rm|remove", Volume, "the volume {}"),
        loses("volume prune", Volume, "every volume that no container uses"),
        loses("system prune", Volume, "every volume that no container uses").needs("--volumes"),
        loses("rm", Volume, CONTAINER_VOLUMES).needs("-v --volumes"),
        loses("container rm|remove", Volume, CONTAINER_VOLUMES).needs("-v --volumes"),
        loses("system reset", Volume, "every container and volume"),
        loses("machine rm|reset", Volume, "the Podman machine, with its volumes"),
    ])
    .valued("-H --host -c --context --url --connection --filter")
    .elsewhere("-H --host -c --context --url --connection -r --remote"),
    tool("docker podman nerdctl finch", &[
        loses("compose down", Volume, COMPOSE_VOLUMES).needs("-v --volumes --volume"),
    ])
    .valued(COMPOSE_VALUED).elsewhere(COMPOSE_ELSEWHERE).settings(COMPOSE_SETTINGS),
    tool("docker-compose podman-compose sail", &[
        loses("down", Volume, COMPOSE_VOLUMES).needs("-v --volumes --volume"),
    ])
    .valued(COMPOSE_VALUED).elsewhere(COMPOSE_ELSEWHERE).settings(COMPOSE_SETTINGS),
    // After `rm`, `-f` takes no value.
    tool("docker podman docker-compose podman-compose", &[
        loses("compose rm", Volume, CONTAINER_VOLUMES).needs("-v --volumes").elsewhere(),
        loses("rm", Volume, CONTAINER_VOLUMES).needs("-v --volumes").elsewhere()
            .only_if(|call| call.program.escaped().contains("compose")),
    ]),
    tool("kubectl oc k", &[
        decides("delete", kubernetes_storage).only_if(names_storage),
        loses("delete", Volume, "the volumes or namespaces in {}")
            .named_by("-f --filename").only_if(manifest_has_storage),
    ])
    .valued("-n --namespace --context --kubeconfig --cluster -l --selector -f --filename -o")
    .hosted(),
    tool("minikube colima", &[loses("delete", Volume, "a virtual machine, with its volumes")]).hosted(),
    tool("kind", &[loses("delete cluster|clusters", Volume, "a cluster, with its volumes")]).hosted(),
    tool("k3d", &[loses("cluster delete|rm", Volume, "a cluster, with its volumes")]).hosted(),
    tool("rm", &[loses("", Volume, "the data in {}").needs("-r -R --recursive").only_if(empties_volume)])
        .hosted(),
    tool("vagrant lando", &[loses("destroy", Volume, "this project's machines, with their data")]),
    tool("ddev", &[loses("delete", Volume, "the database of a DDEV project").needs("-O --omit-snapshot")]),
    tool("fly flyctl", &[
        loses("volumes|volume|vol|v destroy|delete|rm", Volume, "the Fly volume {}"),
        loses("apps|app destroy|delete|remove|rm", Infrastructure, "the Fly app {} with its volumes"),
        loses("destroy", Infrastructure, "the Fly app {} with its volumes"),
        loses("mpg|redis destroy", Database, "the Fly database {}"),
        loses("storage destroy", Bucket, "the bucket {}"),
    ])
    .valued("-a --app -t --access-token")
    .hosted(),
    tool("railway", &[
        loses("volume delete|remove|rm", Volume, "a Railway volume"),
        loses("delete", Infrastructure, "a Railway project"),
        loses("environment delete|remove|rm", Infrastructure, "the Railway environment {}"),
    ])
    .hosted(),

    // Buckets.
    tool("gsutil", &[
        loses("rb", Bucket, "the bucket {}"),
        loses("rm", Bucket, OBJECTS).needs("-r -R"),
        loses("rm", Bucket, OBJECTS).only_if(has_wildcard),
        loses("rsync", Bucket, NOT_IN_SOURCE).needs("-d").unless("-n").only_if(ends_at_url),
    ])
    .valued("-h -o -u -x")
    .hosted(),
    tool("rclone", &[
        loses("purge", Bucket, OBJECTS).only_if(ends_at_remote),
        loses("delete", Bucket, OBJECTS).only_if(is_whole_remote),
        loses("sync", Bucket, NOT_IN_SOURCE).unless("--backup-dir").only_if(ends_at_remote),
    ])
    .valued("--config --exclude --include --filter --transfers --checkers --min-age --max-age \
        --min-size --max-size --files-from --exclude-from --log-file --log-level --bwlimit")
    .dry_runs("-n")
    .hosted(),
    tool("mc mcli", &[
        loses("rb", Bucket, "the bucket {}").only_if(ends_at_alias),
        loses("rm", Bucket, OBJECTS).needs("-r --recursive").unless("--older-than").only_if(ends_at_alias),
        loses("mirror", Bucket, NOT_IN_SOURCE).needs("--remove").only_if(ends_at_alias),
    ])
    .dry_runs("--fake")
    .hosted(),
    tool("s3cmd s5cmd azcopy", &[
        loses("rb", Bucket, "the bucket {}"),
        loses("del|rm|remove", Bucket, OBJECTS).needs("-r --recursive"),
        loses("del|rm|remove", Bucket, OBJECTS).only_if(has_wildcard),
        loses("sync", Bucket, NOT_IN_SOURCE)
            .needs("--delete --delete-removed --delete-destination").only_if(ends_at_url),
    ])
    .dry_runs("-n")
    .hosted(),

    // Clouds.
    tool("aws awslocal", &[
        loses("s3 rb", Bucket, "the bucket {}"),
        loses("s3 rm", Bucket, OBJECTS).needs("--recursive"),
        loses("s3 sync", Bucket, NOT_IN_SOURCE).needs("--delete").only_if(ends_at_url),
        loses("s3api delete-bucket", Bucket, "the bucket {}").named_by("--bucket"),
        loses("rds|docdb|neptune delete-db-instance|delete-db-cluster", Database, "the database server {}")
            .named_by("--db-instance-identifier --db-cluster-identifier"),
        loses("rds delete-db-snapshot|delete-db-cluster-snapshot", Database, "a snapshot of a database"),
        loses("dynamodb|keyspaces|timestream-write delete-table", Database, "the table {}")
            .named_by("--table-name"),
        loses("redshift|memorydb|eks|kafka delete-cluster", Infrastructure, "a cluster, with its data"),
        loses("elasticache delete-cache-cluster|delete-replication-group", Database, "an ElastiCache cluster"),
        loses("opensearch|es delete-domain|delete-elasticsearch-domain", Database, "a search domain"),
        loses("cognito-idp delete-user-pool", Database, "a pool of users"),
        loses("ec2 delete-volume", Volume, "the volume {}").named_by("--volume-id"),
        loses("ec2 terminate-instances", Infrastructure, "the instance {} with its disks")
            .named_by("--instance-ids"),
        loses("efs|fsx delete-file-system", Volume, "a file system"),
        loses("cloudformation delete-stack", Infrastructure, "the stack {}").named_by("--stack-name"),
        loses("codecommit delete-repository", RemoteRepository, "a CodeCommit repository"),
    ])
    .valued("--profile --region --endpoint-url --exclude --include --bucket --table-name --volume-id \
        --instance-ids --stack-name --db-instance-identifier --db-cluster-identifier")
    .hosted(),
    tool("gcloud", &[
        loses("... storage rm", Bucket, OBJECTS).needs("-r -R --recursive"),
        loses("... storage rm", Bucket, OBJECTS).only_if(has_wildcard),
        loses("... storage buckets delete", Bucket, "the bucket {}"),
        loses("... storage rsync", Bucket, NOT_IN_SOURCE)
            .needs("--delete-unmatched-destination-objects").only_if(ends_at_url),
        loses("... sql|spanner|firestore|bigtable|redis|alloydb instances|databases|clusters|tables delete",
            Database, "the database {}"),
        loses("... firestore bulk-delete", Database, "Firestore collections"),
        loses("... compute disks delete", Volume, "the disk {}"),
        loses("... compute|filestore instances delete", Infrastructure, "the instance {} with its disks")
            .unless("--keep-disks"),
        loses("... container clusters delete", Infrastructure, "the cluster {}"),
        loses("... projects delete", Infrastructure, "the Google Cloud project {}"),
    ])
    .valued("--project --zone --region --instance")
    .hosted(),
    tool("az", &[
        loses("group delete", Infrastructure, "the resource group {}").named_by("-n --name -g --resource-group"),
        loses("storage account|container|share|fs|table delete", Bucket, "the storage {}").named_by("-n --name"),
        loses("storage blob|file delete-batch", Bucket, OBJECTS).named_by("-s --source"),
        loses("sql|postgres|mysql|mariadb db|server|flexible-server|mi delete", Database, "the database {}")
            .named_by("-n --name"),
        loses("postgres|mysql flexible-server db delete", Database, "the database {}")
            .named_by("-d --database-name"),
        loses("cosmosdb|redis delete", Database, "the database {}").named_by("-n --name"),
        loses("cosmosdb sql|mongodb database|container|collection delete", Database, "the database {}")
            .named_by("-n --name"),
        loses("disk delete", Volume, "the disk {}").named_by("-n --name"),
        loses("aks|vm delete", Infrastructure, "the machines of {}").named_by("-n --name"),
        loses("repos delete", RemoteRepository, "an Azure DevOps repository"),
    ])
    .valued("-n --name -g --resource-group -s --source -d --database-name")
    .hosted(),
    tool("doctl", &[
        loses("databases|database|db delete|rm", Database, "the database cluster {}"),
        loses("databases|database db delete|rm", Database, "a DigitalOcean database"),
        loses("compute volume delete|rm", Volume, "the volume {}"),
        loses("compute droplet delete|rm", Infrastructure, "the droplet {} with its disk"),
        loses("kubernetes|k8s cluster delete|rm", Infrastructure, "the cluster {}"),
    ])
    .hosted(),
    tool("hcloud", &[
        loses("volume delete", Volume, "the volume {}"),
        loses("server delete", Infrastructure, "the server {} with its disk"),
    ])
    .hosted(),
    tool("eksctl", &[loses("delete cluster", Infrastructure, "an EKS cluster")]).hosted(),
    cmdlet("remove-azresourcegroup", &[loses("", Infrastructure, "the resource group {}")]),
    cmdlet("remove-cfnstack", &[loses("", Infrastructure, "the stack {}")]),
    cmdlet("remove-ec2instance remove-azvm remove-azakscluster", &[
        loses("", Infrastructure, "machines, with their disks"),
    ]),
    cmdlet("remove-ec2volume remove-azdisk", &[loses("", Volume, "a disk")]),
    cmdlet("remove-s3bucket remove-gcsbucket remove-azstorageaccount remove-azstoragecontainer", &[
        loses("", Bucket, "a bucket, with its objects"),
    ]),
    cmdlet("remove-rdsdbinstance remove-rdsdbcluster remove-ddbtable remove-azsqldatabase remove-azsqlserver \
        remove-azcosmosdbaccount remove-azpostgresqlflexibleserver remove-azmysqlflexibleserver", &[
        loses("", Database, "a hosted database"),
    ]),

    // Infrastructure as code.
    tool(TERRAFORMS, &[
        loses("destroy|destroy-all", Infrastructure, MANAGED),
        loses("apply", Infrastructure, MANAGED).needs("-destroy"),
        loses("apply", Infrastructure, MANAGED).only_if(applies_destroy_plan),
        loses("run-all|run destroy", Infrastructure, MANAGED),
        loses("run-all|run apply", Infrastructure, MANAGED).needs("-destroy"),
    ])
    .single_dash_names()
    .valued("-var -var-file -target")
    .elsewhere("-var -var-file -state")
    .settings("-chdir"),
    tool("pulumi", &[loses("destroy|down", Infrastructure, STACK)])
        .valued("-s --stack -C --cwd")
        .dry_runs("--preview-only")
        .elsewhere("-s --stack")
        .settings("-C --cwd"),
    tool("cdk aws-cdk cdktf cdklocal", &[loses("destroy", Infrastructure, STACK)]).hosted(),
    tool("serverless sls sst", &[loses("remove", Infrastructure, STACK)]).hosted(),
    tool("sam amplify", &[loses("delete", Infrastructure, STACK)]).hosted(),
    tool("azd", &[loses("down", Infrastructure, STACK)]).hosted(),

    // Remote repositories.
    tool("git", &[decides("push", remotes::git_push).unless("-n")])
        .valued("-C -c -o --push-option --git-dir --work-tree --repo --receive-pack")
        .hosted(),
    tool("gh glab", &[
        loses("repo delete", RemoteRepository, "the repository {}"),
        loses("repo sync", RemoteBranch, "commits in the repository {}").needs("--force").only_if(has_operand),
        decides("api", http::api_delete).only_if(http::is_delete),
    ])
    .valued("-X --method -H --header -f -F -R --repo -b --branch -s --source")
    .hosted(),

    // Requests to any of these.
    tool("curl", &[decides("", http::url_delete).only_if(http::is_delete)])
        .valued("-X --request --url -H --header -u --user -d --data -o --output -w"),
    tool("http https xh", &[decides("DELETE|delete", http::url_delete)]),
    tool("invoke-restmethod irm invoke-webrequest iwr", &[decides("", http::url_delete).only_if(http::is_delete)])
        .single_dash_names()
        .valued("-method -uri"),
];
