"""Alarms on the metrics that each tick publishes."""

import pulumi
import pulumi_aws as aws

from slipway.controller.config import METRICS
from slipway.names import AwsNames, Types, runner_resource

from ..component import Component


class Alarms(Component):
    def __init__(self, name: str, *, names: AwsNames, email: str | None, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.ALARMS, name, opts)
        child = self._child()
        self.topic = topic = aws.sns.Topic(name, name=names.alarm_topic, opts=child)
        if email:
            aws.sns.TopicSubscription(name, topic=topic.arn, protocol="email", endpoint=email, opts=child)

        def alarm(key: str, metric: str, operator: str, threshold: int, missing: str, meaning: str) -> None:
            aws.cloudwatch.MetricAlarm(
                runner_resource(name, key),
                name=names.alarm(key),
                alarm_description=f"{meaning} See: slipway runners --stack {names.stack}",
                namespace=METRICS,
                metric_name=metric,
                dimensions={"Stack": names.stack},
                statistic="Maximum",
                period=300,
                evaluation_periods=2,
                comparison_operator=operator,
                threshold=threshold,
                treat_missing_data=missing,
                alarm_actions=[topic.arn],
                opts=child,
            )

        below, above = "LessThanThreshold", "GreaterThanOrEqualToThreshold"
        alarm("failing", "Healthy", below, 1, "breaching", "The controller has had no clean tick for 10 minutes.")
        alarm("queue", "QueueSeconds", above, 3600, "ignore", "A job has waited an hour for machines.")
        alarm("budget", "BudgetPercent", above, 80, "ignore", "80% of this month's budget is spent.")
        self.register_outputs({"topic": topic.arn})
