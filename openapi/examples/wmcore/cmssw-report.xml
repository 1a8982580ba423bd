<FrameworkJobReport>
  <InputFile>
    <LFN>/store/example/raw-19.root</LFN>
    <EventsRead>2500</EventsRead>
  </InputFile>
  <File>
    <LFN>/store/example/aod-19.root</LFN>
    <TotalEvents>2500</TotalEvents>
  </File>
  <PerformanceReport>
    <PerformanceSummary Metric="Timing">
      <Metric Name="TotalJobTime" Value="1800"/>
      <Metric Name="TotalJobCPU" Value="6480"/>
      <Metric Name="NumberOfThreads" Value="4"/>
    </PerformanceSummary>
    <PerformanceSummary Metric="ApplicationMemory">
      <Metric Name="PeakValueRss" Value="5120"/>
    </PerformanceSummary>
    <PerformanceSummary Metric="StorageStatistics">
      <Metric Name="Timing-tstoragefile-readActual-totalMegabytes" Value="1024"/>
      <Metric Name="Timing-tstoragefile-writeActual-totalMegabytes" Value="256"/>
    </PerformanceSummary>
  </PerformanceReport>
</FrameworkJobReport>
