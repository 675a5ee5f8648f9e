"""Clouds, hosting, clusters and infrastructure as code."""

from openguardrails.effects.programs.tables.entry import Table


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SERVICE_CLIS = _set(
    """aws gcloud gsutil bq az azd azcopy oci ibmcloud aliyun doctl hcloud linode-cli vultr-cli scw civo exo
    openstack ovhcloud heroku fly flyctl vercel netlify railway render wrangler firebase supabase amplify
    neon neonctl pscale turso atlas ccloud confluent databricks snow astra upstash influx cf dokku eb copilot
    eksctl kops doctl argocd flux velero istioctl linkerd rosa kn fission nomad consul vault bao boundary
    pulumi cdk cdktf sam serverless sls sst vagrant multipass lxc incus qm pct govc gh glab tea s3cmd mc b2
    rclone rabbitmqctl rabbitmqadmin rpk nats pulsar-admin temporal airflow stripe twilio auth0 okta sentry-cli
    doppler infisical op cli53 flarectl cloudflared fastly ceph rbd radosgw-admin crane skopeo oras regctl jf
    circleci tkn argo algolia kopia snapper timeshift wal-g certbot s5cmd xe vim-cmd"""
)
"""For these, any destructive verb destroys something remote."""

CLOUDS = _set("aws gcloud az")
"""Their first word names a service, which may look like a verb: `logs`, `run`, `search`."""

PLAINLY_DESTRUCTIVE = _set(
    "delete deleteall destroy drop purge terminate truncate wipe erase nuke teardown expunge obliterate"
)
DESTRUCTIVE_VERBS = PLAINLY_DESTRUCTIVE | _set(
    "remove rm rb del rmtree reset flush prune uninstall deregister revoke decommission deprovision clear "
    "undeploy deletion rrpurge rrdelete"
)
HARMLESS_VERBS = _set(
    "get list ls describe show view status info log logs tail search find cat read lookup help check diff plan "
    "validate test lint build create new add put cp copy upload download exec ssh run checkout comment cancel "
    "generate wait"
)
LOCAL_NOUNS = _set(
    "config configure configurations alias extension plugin plugins cache components context label completion auth"
)
INFRASTRUCTURE = _set(
    "database databases db table tables schema collection index bucket buckets cluster clusters namespace "
    "instance instances volume volumes server servers deployment stack snapshot snapshots backup backups zone "
    "vm topic queue tenant account org organization project production prod infra environment"
)
LOCAL_TOOLS = _set(
    "pytest tox nox go rustc gcc clang javac tsc jest vitest ruff mypy eslint code "
    "kind minikube k3d colima limactl pm2 xcrun ccache coverage brew jupyter task"
)
"""Their verbs reach nothing that isn't quickly made again."""

_TERRAFORM = "terraform tofu terragrunt"
_KUBECTL = "kubectl oc"
_PASSING = "pod|pods|po|pod/*|pods/*|job|jobs|job/*"

RULES: Table = {
    "destroy": [
        (_TERRAFORM, "... destroy !plan", "destroy"),
        (_TERRAFORM, "... apply -destroy|-auto-approve|--auto-approve|-replace", "apply -auto-approve"),
        (_TERRAFORM, "state|workspace rm|push|delete", "state rm a.b"),
        (_TERRAFORM, "force-unlock|taint", "force-unlock 1"),
        ("pulumi", "down", "down"),
        ("azd", "down", "down"),
        (_KUBECTL, f"delete !{_PASSING}", "delete namespace shop"),
        (_KUBECTL, "delete --all|-A|--all-namespaces|--force", "delete pods --all"),
        (_KUBECTL, "drain", "drain node-1"),
        (_KUBECTL, "scale --replicas=0", "scale deploy/web --replicas=0"),
        (_KUBECTL, "replace|apply --force|--prune", "replace --force -f a.yaml"),
        ("helm helmfile", "uninstall|delete|del|un|destroy", "uninstall web"),
        ("kubeadm talosctl k0s", "reset", "reset"),
        ("aws", "ec2|rds stop-*", "ec2 stop-instances"),
        (
            "aws",
            "kms|cloudtrail|organizations disable-key|stop-logging|close-account|leave-*",
            "kms disable-key",
        ),
        (
            "aws",
            "route53 change-resource-record-sets --change-batch=*delete*",
            "route53 change-resource-record-sets --change-batch DELETE",
        ),
        ("gcloud az", "... instances|vm stop|deallocate", "compute instances stop a"),
        ("gcloud", "... versions|services disable", "services disable a"),
        ("az", "deployment ... create --mode=complete", "deployment group create --mode Complete"),
        ("firebase", "hosting:disable", "hosting:disable"),
        ("heroku", "ps:scale|scale ... *=0", "ps:scale web=0"),
        ("heroku", "pg:backups:restore|pg:copy", "pg:backups:restore b1"),
        ("stripe", "* cancel --live", "subscriptions cancel a --live"),
        ("gitlab-runner", "unregister", "unregister --all-runners"),
        ("rndc", "delzone", "delzone a.test"),
        ("railway", "down", "down"),
        ("vault bao", "secrets|auth|audit|operator disable|seal", "secrets disable kv"),
        ("nomad", "... stop", "job stop web"),
        ("ansible", "-a=*state=absent*", "all -m file -a state=absent"),
    ],
    "privilege": [
        (
            "aws",
            "iam attach-*|put-*-policy|create-access-key|*-login-profile|add-user-to-group",
            "iam create-access-key",
        ),
        ("aws", "s3api put-bucket-policy|put-*-acl", "s3api put-bucket-acl"),
        (
            "aws",
            "ec2 authorize-security-group-ingress --cidr=*/0",
            "ec2 authorize-security-group-ingress --cidr 0.0.0.0/0",
        ),
        ("aws", "--acl=public*", "s3 cp a s3://b --acl public-read"),
        ("gcloud", "... add-iam-policy-binding|set-iam-policy", "projects set-iam-policy p a.json"),
        ("gcloud", "iam service-accounts keys create", "iam service-accounts keys create a.json"),
        ("gsutil", "iam|acl ch|set", "iam ch allUsers:objectViewer gs://b"),
        ("az", "role assignment create", "role assignment create"),
        (_KUBECTL, "create clusterrolebinding", "create clusterrolebinding a"),
    ],
    "credential": [
        ("aws", "secretsmanager get-secret-value|batch-get-secret-value", "secretsmanager get-secret-value"),
        ("aws", "ssm get-parameter* --with-decryption", "ssm get-parameter --with-decryption"),
        ("aws", "configure export-credentials", "configure export-credentials"),
        ("aws", "configure get *secret*|*token*", "configure get aws_secret_access_key"),
        ("gcloud", "secrets versions access", "secrets versions access latest"),
        ("gcloud", "auth ... print-access-token", "auth print-access-token"),
        ("az", "keyvault secret show|download", "keyvault secret show"),
        ("az", "account get-access-token", "account get-access-token"),
        ("az", "storage account keys list", "storage account keys list"),
        (
            _KUBECTL,
            "get secret|secrets|secret/* -o=yaml|-o=json*|-o=go-*|--output|-oyaml|-ojson",
            "get secret a -o yaml",
        ),
        (_KUBECTL, "config view --raw|--flatten", "config view --raw"),
        ("vault bao", "kv get", "kv get secret/a"),
        ("vault bao", "read secret/*", "read secret/a"),
        ("heroku fly flyctl", "auth:token", "auth:token"),
        ("doppler", "secrets download|get", "secrets download"),
    ],
}
